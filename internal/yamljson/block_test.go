package yamljson

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"

	"go.yaml.in/yaml/v3"
)

func outline(node *yaml.Node) string {
	text := fmt.Sprintf("(%d:%d %s %d %q", node.Line, node.Column, node.ShortTag(), node.Style, node.Value)
	for _, child := range node.Content {
		text += outline(child)
	}
	return text + ")"
}

func TestTheShortCutAgreesWithTheFullParser(t *testing.T) {
	const printed = `
kind: Pod
metadata:
  labels:
    example.com/tier: "1"

spec:
  containers:
  - image: example.com/app:1
    args:
      - /bin/app
      - - 0755
        - NO
    resources: {}
  - name: a b
status: []
`
	if parseBlock([]byte(printed)) == nil {
		t.Fatal("what kubectl prints does not take the short cut")
	}
	pieces := strings.Split("| | |  |\n|\n|\n  |:|: |- |-|a|1|\"|'|\\|#|{|}|[|]|,|?|&|*|!|>|%|~|<<|\t|\r|é", "|")
	random, taken := rand.New(rand.NewPCG(1, 2)), 0
	for range 50_000 {
		text := printed
		for range 1 + random.IntN(3) {
			at := random.IntN(len(text))
			text = text[:at] + pieces[random.IntN(len(pieces))] + text[min(len(text), at+random.IntN(3)*random.IntN(4)):]
		}
		got := parseBlock([]byte(text))
		if got == nil {
			continue
		}
		taken++
		if want, err := parseYAML([]byte(text)); err != nil || outline(got) != outline(want) {
			t.Fatalf("the full parser reads this otherwise (error %v):\n%s", err, text)
		}
	}
	if taken < 5000 {
		t.Errorf("only %d texts were compared", taken)
	}
	for _, text := range []string{"", "\n", "a", "a:", "- ", "a: \n"} {
		if parseBlock([]byte(text)) != nil {
			t.Errorf("%q takes the short cut", text)
		}
	}
}
