// Package objectstore stands for the SDK of the service that holds the buckets.
package objectstore

import (
	"context"
	"net/url"
)

// Bucket is what the service knows of a bucket.
type Bucket struct {
	Region   string
	QuotaGiB int32
	// Busy is set while the service creates or resizes the bucket.
	Busy     bool
	Endpoint *url.URL
}

// Client calls the service. Every call is safe to repeat.
type Client interface {
	// Get returns nil if there is no such bucket.
	Get(ctx context.Context, name string) (*Bucket, error)
	// Put starts to create or resize a bucket.
	Put(ctx context.Context, name, region string, quotaGiB int32) (*Bucket, error)
	// Delete starts to empty and remove a bucket, and reports whether it is gone.
	Delete(ctx context.Context, name string) (gone bool, err error)
}
