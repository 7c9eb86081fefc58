// Package tutorial follows docs/tutorial.md as a reader would: in an empty
// folder, with the real kubebuilder, on a kube-apiserver that the test starts,
// beside the real workload controllers. The test plays the kubelet.
// All commands, code and output come from the page.
//
// Every fenced block on the page is one of these, or the test fails:
//
//	sh    Commands, which must succeed. Without a text block they must print nothing.
//	text  The output of the sh block before it. A line "..." skips any number of lines.
//	go    Code. The prose before it ends in "create `path`:", "replace `path`:" or "append to `path`:".
//	diff  Changes, with "@@" between them. The prose before it ends in "edit `path`:".
//
// Words may stand between the path and the colon. Three comments, each on a
// line of its own, say what a reader learns from the prose:
//
//	<!-- fails -->       The next sh block is one command, which must exit with status 1.
//	<!-- background -->  The next sh block keeps running. The test goes on once its output has appeared.
//	<!-- interrupt -->   The reader presses Ctrl-C, and that command must end without an error.
package tutorial
