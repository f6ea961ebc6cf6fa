package keys

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/x509"
	"encoding/json"
	"errors"
	"fmt"
)

// format numbers the layout of a record. It rises when an older release could not use one safely.
const format = 1

// ErrNewerFormat means that a later release wrote the record.
var ErrNewerFormat = errors.New("written by a newer release of Atoll")

// record is a Set as stored. Certificates are in DER, and keys in SEC 1.
type record struct {
	Format           int    `json:"format"`
	CACertificate    []byte `json:"caCertificate"`
	CAKey            []byte `json:"caKey"`
	AdminCertificate []byte `json:"adminCertificate"`
	AdminKey         []byte `json:"adminKey"`
	TokenKey         []byte `json:"tokenKey"`
}

// Encode returns the set as it is stored.
func (s Set) Encode() ([]byte, error) {
	caKey, caErr := x509.MarshalECPrivateKey(s.CA.Key)
	adminKey, adminErr := x509.MarshalECPrivateKey(s.Admin.Key)
	tokenKey, tokenErr := x509.MarshalECPrivateKey(s.Token)
	if err := errors.Join(caErr, adminErr, tokenErr); err != nil {
		return nil, err
	}
	return json.Marshal(record{format, s.CA.Certificate.Raw, caKey, s.Admin.Certificate.Raw, adminKey, tokenKey})
}

// Decode reverses Encode, and checks that the parts belong together.
func Decode(data []byte) (Set, error) {
	var r record
	// A newer record may give a field another type, which does not stop the format from being read.
	err := json.Unmarshal(data, &r)
	switch {
	case r.Format > format:
		return Set{}, fmt.Errorf("%w (format %d; this one reads %d)", ErrNewerFormat, r.Format, format)
	case err != nil:
		return Set{}, err
	case r.Format != format:
		return Set{}, fmt.Errorf("unknown format %d", r.Format)
	}
	var s Set
	if s.CA, err = decodePair(r.CACertificate, r.CAKey); err != nil {
		return Set{}, fmt.Errorf("certificate authority: %w", err)
	}
	if s.Admin, err = decodePair(r.AdminCertificate, r.AdminKey); err == nil {
		err = s.Admin.Certificate.CheckSignatureFrom(s.CA.Certificate)
	}
	if err != nil {
		return Set{}, fmt.Errorf("administrator's certificate: %w", err)
	}
	if s.Token, err = decodeKey(r.TokenKey); err != nil {
		return Set{}, fmt.Errorf("token key: %w", err)
	}
	return s, nil
}

func decodePair(certificate, key []byte) (p Pair, err error) {
	if p.Certificate, err = x509.ParseCertificate(certificate); err != nil {
		return Pair{}, err
	}
	if p.Key, err = decodeKey(key); err != nil {
		return Pair{}, err
	}
	if !p.Key.PublicKey.Equal(p.Certificate.PublicKey) {
		return Pair{}, errors.New("the key is not the certificate's")
	}
	return p, nil
}

func decodeKey(der []byte) (*ecdsa.PrivateKey, error) {
	key, err := x509.ParseECPrivateKey(der)
	if err == nil && key.Curve != elliptic.P256() {
		return nil, errors.New("the curve is not P-256")
	}
	return key, err
}
