package mask

import (
	"encoding/base64"
	"regexp"
	"slices"
	"strings"
	"unicode"
)

func credentials(text string) string {
	lower := strings.ToLower(text)
	for _, form := range forms {
		if slices.ContainsFunc(form.signs, func(sign string) bool { return strings.Contains(lower, sign) }) {
			text = replace(form.pattern, text, form.rewrite)
		}
	}
	return text
}

const (
	passwordName = `(?i:pass(?:word|wd|phrase))`
	// secretName ends the name of a key, a flag or a header whose value is secret.
	secretName = `(?:(?i:` + passwordName + `(?:_?\d)?|pwd|[_-]pass|secret|token|credentials?|signature|\bsig|\bauth(?:orization)?|cookie|` +
		`(?:api|access|account|private|secret|client|license|encryption|master|signing)[_-]?key(?:_base)?)|[a-z]Pass)`
	// A bare value ends at white space or a quote, or where another key begins.
	bare   = `[^\s"]+`
	quoted = `"(?:\\.|[^"\\])*"?|\\"(?:[^\\]|\\[^"])*(?:\\")?|'[^']*'?`
	quote  = `\\?["']`
)

var (
	secretSigns   = []string{"pass", "pwd", "secret", "token", "credential", "sig", "auth", "key", "cookie"}
	passwordSigns = []string{"pass", "identified"}
)

// forms are tried in order. A pattern runs only if the text has one of its signs, in lower
// case, and its group is what gets rewritten. A value that opens must match without its closing
// mark too, or the search for that would start again at each one, in quadratic time.
var forms = []struct {
	signs   []string
	pattern *regexp.Regexp
	rewrite func(string) string
}{
	{[]string{"private key"}, regexp.MustCompile(`-----BEGIN [A-Z ]*PRIVATE KEY-----((?s:.*?))(?:-----END|$)`), hide},
	{[]string{"eyj"}, regexp.MustCompile(`\b(eyJ[\w-]{8,}\.[\w-]{8,}\.[\w-]*)`), hide},
	{[]string{"hooks.slack", "/webhooks/", "/bot"}, regexp.MustCompile(`(?:hooks\.slack\.com/services/|/api/webhooks/\d+/|/bot\d+:)([\w/-]+)`), hide},
	// url.Parse quotes a URL whose password has a space.
	{[]string{"parse "}, regexp.MustCompile(`parse \\?"[\w+]+://[^:/"\s]*:([^"\s]* [^"]*)@`), hide},
	{[]string{"@"}, regexp.MustCompile(`([^\s"]*:[^\s"]*@[^\s"]*(?:\\?": invalid port \\?"[^"]*")?)`), hideUserinfo},
	{[]string{"-u"}, regexp.MustCompile(` (?:-u |--user[ =])[A-Za-z][\w.@-]*:(` + bare + `)`), hideUnlessWord},
	{[]string{"authorization"}, regexp.MustCompile(`(?i:authorization\\?"?[:=] ?\[?\\?"?(?:bearer|basic|token|negotiate|api-?key|oauth) +)(` + bare + `)`), hideBare},
	{[]string{"bearer", "basic"}, regexp.MustCompile(`\b(?i:bearer|basic) +([\w.~+/-]+=*"?)`), hideToken},
	// password=value
	{secretSigns, regexp.MustCompile(secretName + `(?:` + quote + `)?(?:=| = )(` + quoted + `|\{[^}]*\}?|` + bare + `)`), hideValues},
	{passwordSigns, regexp.MustCompile(passwordName + `(?:>|\\u003e)([^<\s]+?)(?:<|\\u003c)/`), hide},
	// "password": "value", Go's Password:"value", and a container's environment
	{secretSigns, regexp.MustCompile(`(?:` + secretName + `|` + quote + `pass)(?:` + quote + `(?:, ?` + quote + `value` + quote + `)? ?: ?|:)(` + quoted + `)`), hideValues},
	{passwordSigns, regexp.MustCompile(`(?:` + passwordName + `(?::(?: Invalid value:)? |` + quote + `: ?)|--[\w-]*?` + passwordName + ` |PASSWORD |IDENTIFIED BY )(` + quoted + `|\d+[,}])`), hideValues},
	// These are ordinary words too, as in "invalid token: expired" and "--password is required".
	{passwordSigns, regexp.MustCompile(`(?:(?:^|[^:/\w.-])[\w.-]*?` + passwordName + `: ?|--[\w-]*?` + passwordName + ` |\bpass=)(` + bare + `)`), hideUnlessWord},
	{secretSigns, regexp.MustCompile(`(?:^|[^:/\w.-])((?:[\w.-]*?` + secretName + `: ?|--[\w-]*?` + secretName + ` |(?i:secret_?id)=)(?:` + quoted + `|` + bare + `))`), hideUnlessOrdinary},
}

func hide(string) string { return hidden }

func hideBare(value string) string {
	if value, tail := cutPunctuation(value); value != "" {
		return hidden + tail
	}
	return value
}

var (
	nextKey      = regexp.MustCompile(`[;&,][\w.-]+=`)
	isSecretName = regexp.MustCompile(secretName + `=$`)
)

// hideValues keeps the quotes of a value, and the harmless keys that follow a bare one.
func hideValues(value string) string {
	for _, mark := range []string{`"`, `\"`, `'`} {
		if strings.HasPrefix(value, mark) {
			if value == mark+mark {
				return value
			}
			return mark + hidden + mark
		}
	}
	var out strings.Builder
	secret, start := true, 0
	for _, key := range append(nextKey.FindAllStringIndex(value, -1), []int{len(value), len(value)}) {
		part := value[start:key[0]]
		if rest, _ := cutPunctuation(part); secret && rest != "true" && rest != "false" {
			part = hideBare(part)
		}
		out.WriteString(part + value[key[0]:key[1]])
		secret, start = isSecretName.MatchString(value[key[0]:key[1]]), key[1]
	}
	return out.String()
}

func hideToken(token string) string {
	if strings.HasSuffix(token, `="`) && isWords(strings.TrimRight(token, `="`)) && !isLogin(strings.TrimSuffix(token, `"`)) {
		return token // a challenge, as in: Bearer realm="registry"
	}
	if token, found := strings.CutSuffix(token, `"`); found {
		return hideToken(token) + `"`
	}
	if value, _ := cutPunctuation(token); isLogin(value) || len(value) >= shortestToken && !isWords(value) {
		return hideBare(token)
	}
	return token
}

// isLogin recognises user:password in base64, which can look like a word.
func isLogin(token string) bool {
	decoded, err := base64.StdEncoding.DecodeString(token)
	return err == nil && slices.Contains(decoded, ':') && !strings.ContainsFunc(string(decoded), func(r rune) bool { return r > unicode.MaxASCII || !unicode.IsPrint(r) })
}

const shortestToken = 8

// words matches prose, and names such as LoadBalancer, db-login-2, shop/db and /var/run/token.
var words = regexp.MustCompile(`^(?:[/(]|--)?(?:(?:[A-Za-z][a-z]*(?:[A-Z][a-z]{2,})*|[A-Z]+|\d{1,5})(?:[-_./:']+|$))+$`)

func isWords(value string) bool {
	return words.MatchString(value) && !tooLongForAWord.MatchString(value)
}

var (
	tooLongForAWord = regexp.MustCompile(`[a-z]{21}|[A-Z]{21}`)
	oneWord         = regexp.MustCompile(`^(?:[(<]?[A-Za-z][a-z]{0,19}(?:'t|>)?|YES|NO|\d{1,3}|--[a-z-]+|\*+|)$`)
	keyAndValue     = regexp.MustCompile(`(?s)^(.*?(?:: ?| |=)(?:\\?["'])?)(.*)`)
	nameOfASecret   = regexp.MustCompile(`^[Ss]ecret: (?:\\?")?(?:[a-z\d]{1,12}[-./])+[a-z\d]{1,11}\b`)
)

func hideUnlessWord(value string) string {
	if rest, _ := cutPunctuation(value); oneWord.MatchString(rest) || strings.Contains(rest, hidden) {
		return value
	}
	return hideBare(value)
}

// hideUnlessOrdinary is given the key too, since what follows "secret: " is most often a name.
func hideUnlessOrdinary(pair string) string {
	parts := keyAndValue.FindStringSubmatch(pair)
	value := strings.TrimRight(parts[2], `"`+punctuation)
	prose := !slices.ContainsFunc(strings.Fields(value), func(word string) bool { return len(word) >= shortestToken && !isWords(word) })
	if prose || strings.Contains(value, "://") || strings.Contains(value, hidden) || nameOfASecret.FindString(pair) == parts[1]+value {
		return pair
	}
	return parts[1] + hidden + parts[2][len(value):]
}

var (
	// A password may have any character, so it reaches to the last @ of the word.
	withScheme    = regexp.MustCompile(`://[^:/?#]*:(.+)@`)
	withoutScheme = regexp.MustCompile(`(?:^|[=(,'<\[{\x60])[\w.%+@-]*:(.+)@`)
	tokenAsUser   = regexp.MustCompile(`://([\w.~%-]{16,})(?::[\w*-]*)?@`)
	portAndPath   = regexp.MustCompile(`^\d+(?:[/?]|,[\w-]+(?:@|$))`) // or the next in a list of id@host:port
	// An image's digest, an e-mail address after a label, a git reference, and Redis's port@port.
	noLogin = regexp.MustCompile(`@sha\d+:|^\W*(?:mailto|serviceAccount|group|arn|oidc|system|git@[\w.-]+):|\.gserviceaccount\.com[^:]*$|:\d+@\d+\W*$`)
	// url.Parse takes the start of a password that has a slash for a port, and says so.
	badPort = regexp.MustCompile(`invalid port \\?"([^"\\]*)`)
)

func hideUserinfo(word string) string {
	pattern := withoutScheme
	if scheme := strings.Index(word, "://"); scheme >= 0 && !strings.Contains(word[:scheme], "@tcp(") {
		pattern, word = withScheme, replace(tokenAsUser, word, hideToken)
	}
	head, tail := word, ""
	if notPart := noLogin.FindStringIndex(word); notPart != nil {
		if word[notPart[0]] != '@' {
			return word
		}
		head, tail = word[:notPart[0]], word[notPart[0]:]
	}
	masked := replace(pattern, head, func(password string) string {
		if portAndPath.MatchString(password) {
			return password
		}
		return hidden
	})
	if masked != head {
		masked = replace(badPort, masked, hide)
	}
	return masked + tail
}
