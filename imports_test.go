// Package redfence_test checks what a program takes on by importing this module.
package redfence_test

import (
	"os"
	"os/exec"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestTheCorePackagesCompileOnlyGoRedisAndSync(t *testing.T) {
	const module = "{{with .Module}}{{if not .Main}}{{.Path}}{{end}}{{end}}"
	core := []string{"./redlock", "./fencing", "./multilock", "./election", "./partition"}
	for _, system := range []string{"linux", "darwin", "windows"} {
		t.Setenv("GOOS", system)
		allowed := goList(t, "-deps", "-f", module, "github.com/redis/go-redis/v9", "golang.org/x/sync/errgroup")
		compiled := goList(t, append([]string{"-deps", "-f", module}, core...)...)
		require.Contains(t, compiled, "github.com/redis/go-redis/v9")
		require.Subset(t, allowed, compiled, system)
	}
}

// An importer's version of a module is raised to ours even if it compiles none of our uses of it.
func TestImportersInheritNoDriverExporterOrFramework(t *testing.T) {
	required, err := os.ReadFile("go.mod")
	require.NoError(t, err)
	for _, module := range []string{
		"pgx", "mysql", "sqlite", "gorm", "grpc", "protobuf", "prometheus/client_golang", "otel/sdk", "otel/exporters", "toxiproxy", "gonum",
	} {
		require.NotContains(t, string(required), module)
	}
}

func goList(t *testing.T, args ...string) []string {
	t.Helper()
	list := exec.CommandContext(t.Context(), "go", append([]string{"list"}, args...)...)
	list.Env = append(list.Environ(), "GOWORK=off")
	list.Stderr = t.Output()
	out, err := list.Output()
	require.NoError(t, err)
	return strings.Fields(string(out))
}
