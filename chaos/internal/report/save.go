package report

import (
	"bytes"
	"embed"
	"encoding/json"
	"html/template"
	"os"
	"path/filepath"
)

//go:embed templates
var templateFiles embed.FS

// The SVG goes through html/template too, which escapes every text in it.
var templates = template.Must(template.ParseFS(templateFiles, "templates/*"))

// Save writes every form of the report into dir.
func (r Report) Save(dir string) error {
	if err := os.MkdirAll(dir, 0o755); err != nil {
		return err
	}
	data, err := json.Marshal(r)
	if err != nil {
		return err
	}
	if err := os.WriteFile(filepath.Join(dir, "report.json"), data, 0o644); err != nil {
		return err
	}
	for _, s := range r.Scenarios {
		if err := render(filepath.Join(dir, s.Name+".svg"), "poster", newPoster(s)); err != nil {
			return err
		}
	}
	return render(filepath.Join(dir, "report.html"), "page", r)
}

func render[T Report | poster](path, name string, data T) error {
	var out bytes.Buffer
	if err := templates.ExecuteTemplate(&out, name, data); err != nil {
		return err
	}
	return os.WriteFile(path, out.Bytes(), 0o644)
}
