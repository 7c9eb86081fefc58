// Package remote runs a scenario's requests on a real API server, and touches only objects that it created.
package remote

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"time"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/json"
	"k8s.io/client-go/discovery"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/rest"
	"k8s.io/utils/ptr"

	"github.com/statusguard/statusguard/crashtest/internal/store"
)

// requestTimeout bounds each request, and each wait for the server to finish something.
const requestTimeout = time.Minute

// Server is a store.Server on a real API server.
type Server struct {
	client    rest.Interface
	discovery discovery.DiscoveryInterface
	mapper    meta.RESTMapper
	// resources is what discovery listed at the start.
	resources []*metav1.APIResourceList

	// Runs take virtual time, so their requests are made by a goroutine that lives outside it. The virtual
	// clock stands still while a caller waits on these channels.
	jobs    chan func()
	replies chan struct{}

	// created belongs to the current run, and fixtures (CRDs and namespaces) to all runs.
	created, fixtures map[store.Key]*record
	namespaces        map[string]bool
	// finalizeNamespaces is set once the server has shown that no controller finishes deleting namespaces.
	finalizeNamespaces bool
}

// record is an object that this server created.
type record struct {
	gvk schema.GroupVersionKind
	uid types.UID
	// times holds the virtual times that replace the server's own in metadata.
	times map[string]string
}

// New connects to a server, and installs the CRDs that it lacks. Call it outside virtual time.
func New(ctx context.Context, config *rest.Config, crds []*apiextensionsv1.CustomResourceDefinition) (*Server, error) {
	config = dynamic.ConfigFor(config)
	config.ContentType, config.AcceptContentTypes = "application/json", "application/json"
	config.QPS, config.RateLimiter = -1, nil
	config.WarningHandlerWithContext = rest.NoWarnings{}
	config.Timeout = requestTimeout
	client, err := rest.UnversionedRESTClientFor(config)
	if err != nil {
		return nil, err
	}
	kinds, err := discovery.NewDiscoveryClientForConfig(config)
	if err != nil {
		return nil, err
	}
	s := &Server{
		client: client, discovery: kinds, jobs: make(chan func()), replies: make(chan struct{}),
		created: map[store.Key]*record{}, fixtures: map[store.Key]*record{}, namespaces: map[string]bool{},
	}
	go func() {
		for job := range s.jobs {
			job()
			s.replies <- struct{}{}
		}
	}()
	if err := s.install(ctx, crds); err != nil {
		return nil, errors.Join(err, s.Close())
	}
	return s, nil
}

// Mapper implements store.Server.
func (s *Server) Mapper() meta.RESTMapper { return s.mapper }

// Resources implements store.Server.
func (s *Server) Resources() []*metav1.APIResourceList { return s.resources }

func (s *Server) inRealTime(job func()) {
	s.jobs <- job
	<-s.replies
}

// Do implements store.Server.
func (s *Server) Do(r store.Request) (result store.Result, err error) {
	now := time.Now().UTC().Format(time.RFC3339)
	s.inRealTime(func() { result, err = s.do(r, now) })
	if status := apierrors.APIStatus(nil); err != nil && !errors.As(err, &status) && !errors.Is(err, store.ErrEnvironment) {
		err = fmt.Errorf("%w: %s %s: %w", store.ErrEnvironment, r.Verb, r.Key(), err)
	}
	return result, err
}

func (s *Server) do(r store.Request, now string) (store.Result, error) {
	own := s.created[r.Key()]
	creating := r.Verb == store.Create && r.Subresource == ""
	if own == nil && !creating {
		if err := s.mayCreate(r); err != nil {
			return store.Result{}, err
		}
	} else if own == nil {
		if err := s.ensureNamespace(r.Namespace); err != nil {
			return store.Result{}, err
		}
	}
	if r.Verb == store.Delete {
		// Whatever else the caller asks for, no namesake is deleted.
		given := ptr.Deref(r.Delete.Preconditions, metav1.Preconditions{})
		r.Delete.Preconditions = &metav1.Preconditions{UID: cmp.Or(given.UID, &own.uid), ResourceVersion: given.ResourceVersion}
	}
	reply, err := s.send(r)
	if own == nil && apierrors.IsAlreadyExists(err) {
		return store.Result{}, foreign(r)
	} else if err != nil {
		return store.Result{}, err
	}
	if own == nil {
		own = &record{gvk: r.GVK, uid: reply.GetUID(), times: map[string]string{}}
		if r.Name = reply.GetName(); !r.DryRun {
			s.created[r.Key()] = own
		}
	}
	if r.Verb == store.Get || r.DryRun {
		return store.Result{Reply: own.retime(reply, now)}, nil
	}

	stored := reply
	if r.Verb == store.Delete || r.Subresource != "" && r.Subresource != "status" || reply.Deleting() && len(reply.GetFinalizers()) == 0 {
		stored, err = s.get(r.GVK, r.Key())
		if apierrors.IsNotFound(err) || err == nil && stored.GetUID() != own.uid {
			delete(s.created, r.Key())
			return store.Result{Reply: own.retime(reply, now)}, nil
		} else if err != nil {
			return store.Result{}, err
		}
	}
	return store.Result{Reply: own.retime(reply, now), Stored: own.retime(stored, now)}, nil
}

// mayCreate is for a request on an object that the scenario does not have. It returns nil only if there is none, and
// the request would create it. A dry run gets the server's own error, and cannot touch what another creates meanwhile.
func (s *Server) mayCreate(r store.Request) error {
	_, err := s.get(r.GVK, r.Key())
	switch {
	case err == nil:
		return foreign(r)
	case !apierrors.IsNotFound(err) || r.Verb == store.Get:
		return err
	}
	creates := r.Verb == store.Update || r.PatchType == types.ApplyPatchType
	if creates {
		if err := s.ensureNamespace(r.Namespace); err != nil {
			return err
		}
	}
	r.DryRun = true
	if _, err = s.send(r); err == nil && !creates {
		return foreign(r)
	}
	return err
}

// root returns the path under which an API version is served. Only the core group has no name in one.
func root(apiVersion string) string {
	if strings.Contains(apiVersion, "/") {
		return "/apis/" + apiVersion
	}
	return "/api/" + apiVersion
}

func foreign(r store.Request) error {
	return fmt.Errorf("%w: %s is already on the API server, and a scenario may use only objects that it created: choose another name or namespace",
		store.ErrEnvironment, r.Key())
}

// retime puts the server's timestamps on the virtual clock. A server ignores both fields when they come back.
func (rec *record) retime(o *store.Object, now string) *store.Object {
	metadata, _ := o.Object["metadata"].(map[string]any)
	for _, name := range []string{"creationTimestamp", "deletionTimestamp"} {
		if metadata[name] == nil {
			continue
		}
		if rec.times[name] == "" {
			rec.times[name] = now
		}
		metadata[name] = rec.times[name]
	}
	return o
}

func (s *Server) get(gvk schema.GroupVersionKind, key store.Key) (*store.Object, error) {
	return s.send(store.Request{Verb: store.Get, GVK: gvk, Namespace: key.Namespace, Name: key.Name})
}

func (s *Server) send(r store.Request) (*store.Object, error) {
	resource := "customresourcedefinitions"
	if r.GVK != crdKind() {
		mapping, err := s.mapper.RESTMapping(r.GVK.GroupKind(), r.GVK.Version)
		if err != nil {
			return nil, err
		}
		resource = mapping.Resource.Resource
	}
	var request *rest.Request
	contentType := "application/json"
	switch r.Verb {
	case store.Get:
		request = s.client.Verb(http.MethodGet)
	case store.Create:
		request = s.client.Verb(http.MethodPost)
	case store.Update:
		request = s.client.Verb(http.MethodPut)
	case store.Patch:
		request, contentType = s.client.Verb(http.MethodPatch), string(r.PatchType)
	case store.Delete:
		request = s.client.Verb(http.MethodDelete)
		if r.DryRun {
			r.Delete.DryRun = []string{metav1.DryRunAll}
		}
		r.Delete.TypeMeta = metav1.TypeMeta{APIVersion: "v1", Kind: "DeleteOptions"}
		var err error
		if r.Body, err = json.Marshal(r.Delete); err != nil {
			return nil, err
		}
	}
	request.AbsPath(root(r.GVK.GroupVersion().String())).NamespaceIfScoped(r.Namespace, r.Namespace != "").Resource(resource)
	if r.Verb != store.Create || r.Subresource != "" {
		request.Name(r.Name)
	}
	if r.Subresource != "" {
		request.SubResource(r.Subresource)
	}
	if r.DryRun {
		request.Param("dryRun", metav1.DryRunAll)
	}
	if r.Force {
		request.Param("force", "true")
	}
	if r.FieldManager != "" {
		request.Param("fieldManager", r.FieldManager)
	}
	if r.FieldValidation != "" {
		request.Param("fieldValidation", r.FieldValidation)
	}
	if r.Body != nil {
		request.SetHeader("Content-Type", contentType).Body(r.Body)
	}

	// A write is never cancelled half-way: its reply is the only record of what to remove.
	response := request.Do(context.Background())
	if err := response.Error(); err != nil {
		return nil, err
	}
	body, _ := response.Raw()
	var content map[string]any
	if err := json.Unmarshal(body, &content); err != nil {
		return nil, err
	}
	return store.NewObject(content), nil
}
