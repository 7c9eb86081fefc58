package httpapi

import (
	"cmp"
	"errors"
	"io"
	"maps"
	"mime"
	"net/http"
	"slices"
	"strings"
	"sync"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/runtime/serializer/protobuf"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/json"
	utilruntime "k8s.io/apimachinery/pkg/util/runtime"
	"k8s.io/apiserver/pkg/endpoints/request"
	clientgoscheme "k8s.io/client-go/kubernetes/scheme"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/statusguard/statusguard/crashtest/internal/apiclient"
	"github.com/statusguard/statusguard/crashtest/internal/cluster"
	"github.com/statusguard/statusguard/crashtest/internal/store"
)

// call is a request for a resource.
type call struct {
	*Transport
	http *http.Request
	info *request.RequestInfo
	gvk  schema.GroupVersionKind
}

func (t *Transport) serve(r *http.Request, info *request.RequestInfo) (any, error) {
	c := call{Transport: t, http: r, info: info}
	gv := schema.GroupVersion{Group: info.APIGroup, Version: info.APIVersion}
	for _, list := range t.Cluster.Resources {
		if i := slices.IndexFunc(list.APIResources, func(r metav1.APIResource) bool { return r.Name == info.Resource }); i >= 0 && list.GroupVersion == gv.String() {
			c.gvk = gv.WithKind(list.APIResources[i].Kind)
		}
	}
	switch {
	case c.gvk.Empty():
		return nil, notServed()
	case info.Verb == "list" || info.Verb == "watch":
		return c.list()
	case info.Verb == "get" && info.Subresource == "":
		found, err := c.read(cluster.Query{GVK: c.gvk, Object: client.ObjectKey{Namespace: info.Namespace, Name: info.Name}})
		if err != nil || len(found) == 0 {
			return nil, cmp.Or[error](err, apierrors.NewNotFound(gv.WithResource(info.Resource).GroupResource(), info.Name))
		}
		return c.show(found[0]), nil
	}
	sent, err := c.request()
	if err != nil {
		return nil, err
	}
	var reply *store.Object
	if info.Verb == "deletecollection" {
		err = t.Backend.DeleteAll(r.Context(), sent, c.selection())
	} else {
		reply, err = t.Backend.Request(r.Context(), sent)
	}
	if reply == nil {
		return metav1.Status{TypeMeta: statusKind, Status: metav1.StatusSuccess}, err
	}
	return c.show(reply), err
}

func (c call) read(q cluster.Query) (cluster.Objects, error) {
	found, _, err := c.Backend.Read(apiclient.WithRoute(c.http.Context(), apiclient.Live), q)
	return found, err
}

func (c call) selection() *client.ListOptions {
	query := c.http.URL.Query()
	return &client.ListOptions{Namespace: c.info.Namespace, Raw: &metav1.ListOptions{LabelSelector: query.Get("labelSelector"), FieldSelector: query.Get("fieldSelector")}}
}

func (c call) list() (any, error) {
	found, err := c.read(cluster.Query{GVK: c.gvk, List: c.selection()})
	if err != nil {
		return nil, err
	}
	if c.info.Verb == "watch" {
		return c.watch(found)
	}
	items := make([]any, len(found))
	for i, o := range found {
		items[i] = c.show(o)
	}
	list := c.envelope(map[string]any{"resourceVersion": c.version()})
	list["kind"], list["items"] = c.shownKind().Kind+"List", items
	return list, nil
}

// shownKind is that of the objects in a reply, which has only their metadata if the client asks for that.
func (c call) shownKind() schema.GroupVersionKind {
	if strings.Contains(c.http.Header.Get("Accept"), "as=PartialObjectMetadata") {
		return metav1.SchemeGroupVersion.WithKind("PartialObjectMetadata")
	}
	return c.gvk
}

func (c call) envelope(metadata any) map[string]any {
	version, kind := c.shownKind().ToAPIVersionAndKind()
	return map[string]any{"apiVersion": version, "kind": kind, "metadata": metadata}
}

func (c call) show(o *store.Object) map[string]any {
	switch {
	case o.Key.GroupKind != c.gvk.GroupKind():
		return o.Object
	case c.shownKind() != c.gvk:
		return c.envelope(o.Object["metadata"])
	}
	shown := maps.Clone(o.Object)
	shown["apiVersion"] = c.gvk.GroupVersion().String()
	return shown
}

func (c call) request() (store.Request, error) {
	query := c.http.URL.Query()
	r := store.Request{
		Verb: store.Verb(c.info.Verb), GVK: c.gvk, Namespace: c.info.Namespace, Name: c.info.Name, Subresource: c.info.Subresource,
		DryRun: query.Has("dryRun"), Force: query.Get("force") == "true", FieldManager: query.Get("fieldManager"), FieldValidation: query.Get("fieldValidation"),
	}
	mediaType, _, _ := mime.ParseMediaType(c.http.Header.Get("Content-Type"))
	body, err := c.body(mediaType)
	if err != nil {
		return r, apierrors.NewBadRequest(err.Error())
	}
	switch c.info.Verb {
	case "deletecollection":
		r.Verb, r.Name = store.Delete, "*"
		fallthrough
	case "delete":
		if len(body) > 0 {
			err = json.Unmarshal(body, &r.Delete)
		}
		r.DryRun = r.DryRun || len(r.Delete.DryRun) > 0
	case "create":
		var named metav1.PartialObjectMetadata
		err = json.Unmarshal(body, &named)
		r.Name, r.Body = cmp.Or(r.Name, named.Name), body
	case "patch":
		r.PatchType, r.Body = types.PatchType(mediaType), body
	case "update":
		r.Body = body
	}
	if err != nil {
		return r, apierrors.NewBadRequest(err.Error())
	}
	return r, nil
}

// body returns JSON for what a clientset sends as protobuf.
func (c call) body(mediaType string) ([]byte, error) {
	if c.http.Body == nil {
		return nil, nil
	}
	body, err := io.ReadAll(c.http.Body)
	if err != nil || mediaType != runtime.ContentTypeProtobuf {
		return body, err
	}
	obj, _, err := protobuf.NewSerializer(protobufTypes(), protobufTypes()).Decode(body, nil, nil)
	if err != nil {
		return nil, err
	}
	return json.Marshal(obj)
}

// protobufTypes has all that can be sent so, whatever the scenario's scheme has.
var protobufTypes = sync.OnceValue(func() *runtime.Scheme {
	scheme := runtime.NewScheme()
	utilruntime.Must(errors.Join(clientgoscheme.AddToScheme(scheme), apiextensionsv1.AddToScheme(scheme)))
	metav1.AddToGroupVersion(scheme, metav1.SchemeGroupVersion)
	return scheme
})
