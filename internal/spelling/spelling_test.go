package spelling

import "testing"

func TestNearest(t *testing.T) {
	candidates := []string{"image", "imagePullPolicy", "name", "namespace", "env"}
	for word, want := range map[string]string{
		"IMAGE": "image", "imgae": "image", "naem": "name", "names": "name", "namspace": "namespace",
		"imagepulpolicie": "", "ImagePulPolicy": "imagePullPolicy", "end": "env", "id": "", "ports": "", "": "",
	} {
		if got := Nearest(word, candidates); got != want {
			t.Errorf("Nearest(%q) = %q, want %q", word, got, want)
		}
	}
}
