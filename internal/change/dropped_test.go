package change

import (
	"strings"
	"testing"
)

func TestATemplateThatMovesIsNotCalledRemoved(t *testing.T) {
	everywhere := func(app string) string {
		return strings.Replace(subscription(app, "eu"), "{matchLabels: {region: eu}}", "{}", 1)
	}
	for name, c := range map[string]struct{ taker, want string }{
		"to the same clusters": {everywhere("blog"), ""},
		"to some of them":      {subscription("blog", "us"), "removes it from 1 of the 2 clusters"},
		"to none of them":      {subscription("blog", "asia"), "removes it from the 2 clusters"},
	} {
		hub := hubOf(cluster("east", "eu"), cluster("west", "us"), everywhere("shop"), c.taker,
			template("cart", "shop", "1"), template("till", "shop", "1"), template("posts", "blog", "1"))
		got := strings.Join(planOf(hub, Apply, template("cart", "blog", "1")).Warnings, "\n")
		if !strings.Contains(got, c.want) || c.want == "" && got != "" {
			t.Errorf("%s: got %q, want %q", name, got, c.want)
		}
	}
}
