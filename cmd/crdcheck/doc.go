// Command crdcheck finds CustomResourceDefinitions whose objects read as healthy before their operator has run,
// and prints the fix. It never contacts a cluster. To check the CRDs of a kubebuilder project:
//
//	crdcheck config/crd
//
// To print a default for status that holds a guard's baseline, name its summary condition and any that are always
// present. The names apply to every CRD in the input:
//
//	crdcheck --baseline Ready config/crd/bases/example.com_widgets.yaml
//
// It exits with 0 when there are no findings, 1 when there are, and 2 when the usage is wrong or the input cannot
// be read, contains no CRD or refuses the baseline. Notes, and a baseline that is yet to be set, do not count.
//
// # Rules
//
// Each served version is checked, and so is the default of the storage version, which new objects get. The findings are:
//
//	status-subresource   There is no status subresource.
//	observed-generation  There is no integer status.observedGeneration.
//	status-default       No default on status itself makes kstatus call a new object InProgress.
//	default-required     The default leaves out a required field.
//	default-minimum      A minimum on observedGeneration is above the default.
//	default-invalid      Another keyword refuses the default.
//	status-required      Status itself is required, so no object can be created.
//	conditions-list      The conditions are not a list keyed by type.
//
// These notes are about valid schemas that hinder a guard:
//
//	condition-generation  Conditions have no observedGeneration.
//	condition-types       Reconciling, Stalled or Paused is refused as a type.
//	condition-reasons     One of the guard's reasons is refused.
//	condition-keys        Conditions require a key that metav1.Condition lacks.
//	conditions-max-items  The list has no room for Ready, three inputs and those three types.
//
// # Fixes
//
// Apply all the fixes for one version together. The YAML is a JSON merge patch for the version's entry in
// spec.versions. A default that +kubebuilder:default cannot express is printed as +default, which needs
// controller-gen v0.16. If your conditions have a named slice type, put +listType and +listMapKey on that
// type. A conversion webhook must copy status.observedGeneration between versions.
//
// A new default keeps the valid values of the old, and gives a required field its own default, an empty value,
// or an enum's Pending or Unknown. A baseline that has the placeholder time keeps its reason and message, so
// you can put those of WithBaseline there.
//
// # Input
//
// Arguments are files, directories, or - for standard input. A directory is searched at every depth for .yaml, .yml
// and .json, without hidden entries and linked directories. Other kinds, and parts of a CRD such as a kustomize
// patch, are skipped. An unrendered Helm template and a v1beta1 CRD are errors.
//
// A long list in JSON or block YAML is read about 1 MiB at a time, so an alias cannot refer to another item. A list
// in flow style counts as one document. The report on one file ends at 256 MiB.
//
// # JSON output
//
// With -o json, it prints one object. Match on rule, since the wording may change:
//
//	{
//	  "crds": 1,
//	  "findings": [
//	    {
//	      "file": "gadgets.yaml",
//	      "crd": "gadgets.example.com",
//	      "version": "v1",
//	      "rule": "status-default",
//	      "problem": "status has no default",
//	      "consequence": "kstatus calls a new object Current, so a Flux health check passes before the operator has seen it.",
//	      "fix": {
//	        "kubebuilder": [
//	          {
//	            "where": "on the Status field of Gadget",
//	            "add": [
//	              "// +kubebuilder:default={\"observedGeneration\":-1}"
//	            ]
//	          }
//	        ],
//	        "yaml": "schema:\n  openAPIV3Schema:\n    properties:\n      status:\n        default:\n          observedGeneration: -1\n",
//	        "caveat": "Stored objects that have no status get the default too, and the others keep their status. An object reads as in progress for as long as its observedGeneration stays -1. With a statusguard guard, prefer a default that holds its summary condition too: run crdcheck --baseline Ready."
//	      }
//	    }
//	  ],
//	  "notes": [],
//	  "errors": []
//	}
//
// An entry of fix.kubebuilder can have remove as well as add. Notes and errors have a message, and whichever of
// file, crd, version and rule apply. With --baseline there is also a list baselines. Each entry has file, crd, version,
// conditions, default, fix, and present, which is true if the CRD has that default. To fail a build without it:
//
//	crdcheck -o json --baseline Ready gadgets.yaml | jq -e '.errors == [] and all(.baselines[]; .present)'
package main
