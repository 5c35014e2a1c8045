package config

import (
	"crypto/tls"
	"crypto/x509"
	"errors"

	"go.yaml.in/yaml/v3"
)

// tls returns nil for plain text.
func (f file) tls(node *yaml.Node) (*tls.Config, error) {
	config := &tls.Config{MinVersion: tls.VersionTLS12}
	if node.Kind != yaml.MappingNode {
		var enabled bool
		if f.onOff(&enabled)(node) != nil {
			return nil, errors.New("must be true, false, or a section with ca_file, cert_file, key_file or server_name")
		}
		if !enabled {
			config = nil
		}
		return config, nil
	}
	var cert, key []byte
	err := f.section(node, fields{
		"ca_file": f.pem(func(pem []byte) error {
			if config.RootCAs = x509.NewCertPool(); !config.RootCAs.AppendCertsFromPEM(pem) {
				return errors.New("the file holds no PEM certificate")
			}
			return nil
		}),
		"cert_file":   f.pem(func(pem []byte) error { cert = pem; return nil }),
		"key_file":    f.pem(func(pem []byte) error { key = pem; return nil }),
		"server_name": f.text(&config.ServerName),
	})
	if err != nil || (cert == nil && key == nil) {
		return config, err
	}
	if cert == nil || key == nil {
		return config, errors.New("cert_file and key_file go together")
	}
	pair, err := tls.X509KeyPair(cert, key)
	config.Certificates = []tls.Certificate{pair}
	return config, err
}

// pem reads the file that a value names.
func (f file) pem(use func([]byte) error) reader {
	return f.path(func(path string) error {
		content, err := readSmall(path)
		if err != nil {
			return err
		}
		return use(content)
	})
}
