package forecast

import (
	"errors"
	"strings"

	"github.com/atoll-fleet/atoll/internal/phrase"
)

// remarks say each thing once, however many workloads it is true of.
type remarks struct {
	texts []string
	about map[string][]*run
}

func (m *remarks) add(r *run, text string) {
	if m.about == nil {
		m.about = map[string][]*run{}
	}
	if m.about[text] == nil {
		m.texts = append(m.texts, text)
	}
	m.about[text] = append(m.about[text], r)
}

func (m *remarks) list() []string {
	var lines []string
	for _, text := range m.texts {
		runs := m.about[text]
		line := runs[0].Describe() + ": " + text
		if len(runs) > 1 {
			others := make([]string, len(runs)-1)
			for i, r := range runs[1:] {
				others[i] = r.Ref.String()
			}
			line += " (likewise " + firstFew(others) + ")"
		}
		lines = append(lines, line)
	}
	return lines
}

func (m *remarks) err() error {
	if len(m.texts) == 0 {
		return nil
	}
	return errors.New(strings.Join(m.list(), "\n"))
}

func firstFew(names []string) string { return phrase.FirstFew(names, 5) }
