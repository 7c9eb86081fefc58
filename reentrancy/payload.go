package reentrancy

import (
	"encoding"
	"fmt"
	"reflect"

	"github.com/statusguard/statusguard/internal/fields"
)

// checkPayload refuses a type of which JSON would drop a part in silence.
func checkPayload(typ reflect.Type, seen map[reflect.Type]bool) error {
	if seen[typ] || fields.EncodesItself(typ) || reflect.PointerTo(typ).Implements(reflect.TypeFor[encoding.TextMarshaler]()) {
		return nil
	}
	seen[typ] = true
	switch typ.Kind() {
	case reflect.Pointer, reflect.Slice, reflect.Array, reflect.Map:
		return checkPayload(typ.Elem(), seen)
	case reflect.Struct:
		for i := range typ.NumField() {
			field := typ.Field(i)
			if field.Name == "_" || field.Tag.Get("json") == "-" {
				continue
			}
			if promoted := field.Anonymous && field.Type.Kind() == reflect.Struct; !field.IsExported() && !promoted {
				return fmt.Errorf(`the payload is stored as JSON, which drops the unexported field %s of %s: export it, tag it json:"-", or give the type a marshaler`, field.Name, typ)
			}
			if err := checkPayload(field.Type, seen); err != nil {
				return err
			}
		}
	default:
	}
	return nil
}
