package plugin

import (
	"slices"
	"strings"
)

// An option is the default of something that a user may set. A command or an address can be made of it.
type option struct {
	value       string
	isSensitive bool
}

// shown hides a sensitive default, unless it has words in it that could be a command.
func (o option) shown() string {
	if o.isSensitive && !strings.ContainsAny(o.value, " \t\n/") {
		return "[redacted]"
	}
	return o.value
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
		var shown []string
		for _, o := range s.defaults[name] {
			if !s.afford(o.value, a.Command, a.Address) {
				return a
			}
			a.declaration = a.declaration.and(o.value)
			shown = append(shown, o.shown())
		}
		if shown == nil {
			continue
		}
		// A default is written once, so that a long one cannot be multiplied.
		placeholder := "${" + name + "}"
		spelt := "${" + name + ":-" + strings.Join(shown, " or ") + "}"
		a = a.running(strings.Replace(a.Command, placeholder, spelt, 1))
		a = a.connectingTo(strings.Replace(a.Address, placeholder, spelt, 1))
	}
	return a
}
