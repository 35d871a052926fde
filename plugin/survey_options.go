package plugin

import (
	"path"
	"slices"
	"strings"

	"github.com/plugship/plugship/internal/secret"
)

// An option is the default of something that a user may set. A command or an address can be made of it.
type option struct {
	value       string
	isSensitive bool
}

// shown hides a sensitive default, unless it could be a command, a path or a script.
func (o option) shown() string {
	mayBeCode := strings.ContainsAny(o.value, " \t\n") || strings.Contains(o.value, "/") && !isBase64(o.value) ||
		slices.Contains(scriptExtensions, path.Ext(o.value))
	if o.isSensitive && !mayBeCode {
		return "[redacted]"
	}
	return o.value
}

func isBase64(value string) bool {
	return !strings.Contains(value, ".") && !strings.HasPrefix(value, "/") && secret.LooksRandom(value)
}

// readOptions keeps the default of every manifest, since each client reads its own.
func (s *survey) readOptions(options value, prefix string) {
	for name, declared := range options.members() {
		o := option{
			value:       strings.Join(declared.get("default").texts(), ","),
			isSensitive: declared.get("sensitive").data == true,
		}
		if declared.has("default") && !slices.Contains(s.defaults[prefix+name], o) {
			s.defaults[prefix+name] = append(s.defaults[prefix+name], o)
		}
	}
}

// withDefaults writes each option that has a default as a shell would: ${NAME:-DEFAULT}.
func (s *survey) withDefaults(a Activity) Activity {
	for _, name := range a.declaration.placeholders {
		placeholder := "${" + name + "}"
		isProgramOrHost := strings.HasPrefix(a.Command, placeholder) || strings.Contains(a.Address, "://"+placeholder)
		var shown []string
		for _, o := range s.defaults[name] {
			if !s.afford(o.value, a.Command, a.Address) {
				return a
			}
			a.declaration = a.declaration.and(o.value)
			o.isSensitive = o.isSensitive && !isProgramOrHost
			shown = append(shown, o.shown())
		}
		if shown == nil {
			continue
		}
		// A default is written once, so that a long one cannot be multiplied.
		spelt := "${" + name + ":-" + strings.Join(shown, " or ") + "}"
		a = a.running(strings.Replace(a.Command, placeholder, spelt, 1))
		a = a.connectingTo(strings.Replace(a.Address, placeholder, spelt, 1))
	}
	return a
}
