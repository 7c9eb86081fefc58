package cluster

import (
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/yaml"
)

// LoadCRDs returns the given CRDs, and those in the files and directories at the paths.
// envtest.ReadCRDFiles would return them in random order, take v1beta1 for v1, and name no file in a syntax error.
func LoadCRDs(paths []string, given []*apiextensionsv1.CustomResourceDefinition) ([]*apiextensionsv1.CustomResourceDefinition, error) {
	crds := slices.Clone(given)
	for _, path := range paths {
		files := []string{path}
		if entries, err := os.ReadDir(path); err == nil {
			files = nil
			for _, entry := range entries {
				if slices.Contains([]string{".yaml", ".yml", ".json"}, filepath.Ext(entry.Name())) && !entry.IsDir() {
					files = append(files, filepath.Join(path, entry.Name()))
				}
			}
		}
		before := len(crds)
		for _, file := range files {
			found, err := readCRDs(file)
			if err != nil {
				return nil, fmt.Errorf("reading CRDs from %s: %w", file, err)
			}
			crds = append(crds, found...)
		}
		if len(crds) == before {
			return nil, fmt.Errorf("%s holds no CustomResourceDefinition of apiextensions.k8s.io/v1", path)
		}
	}
	return crds, nil
}

// readCRDs returns the CRDs among the documents of a file.
func readCRDs(path string) ([]*apiextensionsv1.CustomResourceDefinition, error) {
	file, err := os.Open(filepath.Clean(path))
	if err != nil {
		return nil, err
	}
	defer func() { _ = file.Close() }()
	var crds []*apiextensionsv1.CustomResourceDefinition
	for decoder := yaml.NewYAMLOrJSONDecoder(file, 4096); ; {
		var document any
		if err := decoder.Decode(&document); errors.Is(err, io.EOF) {
			return crds, nil
		} else if err != nil {
			return nil, err
		}
		content, _ := document.(map[string]any)
		if content["kind"] != "CustomResourceDefinition" || content["apiVersion"] != apiextensionsv1.SchemeGroupVersion.String() {
			continue
		}
		crd := &apiextensionsv1.CustomResourceDefinition{}
		if err := runtime.DefaultUnstructuredConverter.FromUnstructured(content, crd); err != nil {
			return nil, err
		}
		crds = append(crds, crd)
	}
}
