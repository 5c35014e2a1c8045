package config

import (
	"cmp"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"path/filepath"

	"go.yaml.in/yaml/v3"
)

type tlsSettings struct {
	enabled      bool
	serverName   string
	roots        *x509.CertPool // nil for the system's
	certificates []tls.Certificate
}

// applyTo completes the configuration that a URL gave, which is nil for plain text.
func (t tlsSettings) applyTo(config *tls.Config) *tls.Config {
	if !t.enabled {
		return config
	}
	config = cmp.Or(config, &tls.Config{MinVersion: tls.VersionTLS12})
	config.ServerName = cmp.Or(t.serverName, config.ServerName)
	config.RootCAs, config.Certificates = t.roots, t.certificates
	return config
}

func (f file) tls(node *yaml.Node) (t tlsSettings, err error) {
	if node.Kind != yaml.MappingNode {
		var text string
		if isNull(node) || f.text(&text)(node) != nil || yaml.Unmarshal([]byte(text), &t.enabled) != nil {
			return t, errors.New("must be true, false, or a section with ca_file, cert_file, key_file or server_name")
		}
		return t, nil
	}
	t.enabled = true
	var cert, key []byte
	err = f.section(node, fields{
		"ca_file": f.pem(func(pem []byte) error {
			if t.roots = x509.NewCertPool(); !t.roots.AppendCertsFromPEM(pem) {
				return errors.New("the file holds no PEM certificate")
			}
			return nil
		}),
		"cert_file":   f.pem(func(pem []byte) error { cert = pem; return nil }),
		"key_file":    f.pem(func(pem []byte) error { key = pem; return nil }),
		"server_name": f.text(&t.serverName),
	})
	if err != nil || cert == nil && key == nil {
		return t, err
	}
	if cert == nil || key == nil {
		return t, errors.New("cert_file and key_file go together")
	}
	pair, err := tls.X509KeyPair(cert, key)
	t.certificates = []tls.Certificate{pair}
	return t, err
}

// pem reads the file that a value names, from the configuration's own folder.
func (f file) pem(use func([]byte) error) reader {
	return func(node *yaml.Node) error {
		var path string
		if err := f.text(&path)(node); err != nil || path == "" {
			return err
		}
		if !filepath.IsAbs(path) {
			path = filepath.Join(filepath.Dir(f.path), path)
		}
		content, err := readSmall(path)
		if err != nil {
			return err
		}
		return use(content)
	}
}
