package httpapi

import (
	"fmt"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/version"

	"github.com/statusguard/statusguard/crashtest/internal/native"
)

// discover answers a request for the server's version or its kinds.
func discover(resources []*metav1.APIResourceList, path string) (any, error) {
	root, rest, _ := strings.Cut(strings.Trim(path, "/"), "/")
	kind := func(name string) metav1.TypeMeta { return metav1.TypeMeta{APIVersion: "v1", Kind: name} }
	switch {
	case root == "version":
		release := native.Release()
		major, minor := fmt.Sprint(release.Major()), fmt.Sprint(release.Minor())
		return version.Info{Major: major, Minor: minor, GitVersion: "v" + major + "." + minor + ".0"}, nil
	case root != "api" && root != "apis":
		return nil, notServed()
	case root == "api" && rest == "":
		return metav1.APIVersions{TypeMeta: kind("APIVersions"), Versions: []string{"v1"}}, nil
	case rest == "":
		return metav1.APIGroupList{TypeMeta: kind("APIGroupList"), Groups: groups(resources)}, nil
	}
	i := slices.IndexFunc(resources, func(list *metav1.APIResourceList) bool { return list.GroupVersion == rest })
	if i < 0 {
		return nil, notServed()
	}
	list := *resources[i]
	list.TypeMeta = kind("APIResourceList")
	return list, nil
}

func groups(resources []*metav1.APIResourceList) (all []metav1.APIGroup) {
	for _, list := range resources {
		gv, _ := schema.ParseGroupVersion(list.GroupVersion)
		if gv.Group == "" {
			continue
		}
		i := slices.IndexFunc(all, func(group metav1.APIGroup) bool { return group.Name == gv.Group })
		if i < 0 {
			i, all = len(all), append(all, metav1.APIGroup{Name: gv.Group})
		}
		group, served := &all[i], metav1.GroupVersionForDiscovery{GroupVersion: list.GroupVersion, Version: gv.Version}
		if group.Versions = append(group.Versions, served); version.CompareKubeAwareVersionStrings(gv.Version, group.PreferredVersion.Version) > 0 {
			group.PreferredVersion = served
		}
	}
	return all
}
