// Package schemas holds JSON Schemas for editors, which are generated from the CustomResourceDefinitions.
package schemas

//go:generate go run ./generate
