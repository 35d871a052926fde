package plugin

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/plugship/plugship/internal/lazy"
)

// parseYAML takes what Claude Code does: a repeated key, tabs for indentation, and values that lack their quotes.
func parseYAML(source string) (any, error) {
	var document yaml.Node
	strictErr := yaml.Unmarshal([]byte(source), &document)
	if strictErr != nil && yaml.Unmarshal([]byte(repairYAML(source)), &document) != nil {
		_, cause := splitYAMLError(strictErr)
		return nil, fmt.Errorf("is not YAML: %s", cause)
	}
	c := yamlConverter{budget: 32*len(source) + 4096}
	data := c.convert(&document, 0)
	if c.budget < 0 {
		return nil, errors.New("is nested too deeply, or its aliases repeat too much")
	}
	return data, nil
}

// yamlMember captures the indentation and key of a line, and the value that follows on that line.
var yamlMember = lazy.Regexp(`^( *(?:- +)?[\w-]+: +)(\S.*?)\s*$`)

// repairYAML indents with spaces, and quotes each value that keeps its own line from being YAML.
func repairYAML(source string) string {
	var repaired strings.Builder
	for line := range strings.Lines(source) {
		content := strings.TrimLeft(line, " \t")
		indentation := strings.TrimSuffix(line, content)
		line = strings.ReplaceAll(indentation, "\t", "  ") + content

		match := yamlMember().FindStringSubmatch(line)
		if match != nil && yaml.Unmarshal([]byte(line), new(yaml.Node)) != nil {
			line = match[1] + strconv.Quote(match[2]) + "\n"
		}
		repaired.WriteString(line)
	}
	return repaired.String()
}

// A yamlConverter turns nodes into what encoding/json would give. The YAML package's own decoding
// refuses a repeated key, and takes quadratic time to look for one.
type yamlConverter struct {
	budget int // roughly the bytes that may still be produced, since aliases can multiply a small document
}

const (
	maxYAMLDepth = 100 // which also ends an alias that holds itself
	yamlNodeCost = 16
)

func (c *yamlConverter) convert(node *yaml.Node, depth int) any {
	c.budget -= yamlNodeCost + len(node.Value)
	if depth > maxYAMLDepth {
		c.budget = -1
	}
	if c.budget < 0 {
		return nil
	}
	switch node.Kind {
	case yaml.DocumentNode:
		return c.convert(node.Content[0], depth)
	case yaml.AliasNode:
		return c.convert(node.Alias, depth+1)
	case yaml.SequenceNode:
		items := make([]any, len(node.Content))
		for i, item := range node.Content {
			items[i] = c.convert(item, depth+1)
		}
		return items
	case yaml.MappingNode:
		return c.convertMapping(node, depth)
	}
	var scalar any
	if node.ShortTag() == "!!str" || node.Decode(&scalar) != nil {
		return node.Value
	}
	return scalar
}

// convertMapping lets the last of a repeated key win, and a mapping's own keys win over those that << brings in.
func (c *yamlConverter) convertMapping(node *yaml.Node, depth int) map[string]any {
	own := map[string]any{}
	for i := 0; i+1 < len(node.Content); i += 2 {
		key := fmt.Sprint(c.convert(node.Content[i], depth+1))
		own[key] = c.convert(node.Content[i+1], depth+1)
	}
	merged := map[string]any{}
	// Of several mappings that are brought in, the first wins.
	for _, item := range slices.Backward(value{data: own["<<"]}.items()) {
		members, _ := item.data.(map[string]any)
		maps.Copy(merged, members)
	}
	delete(own, "<<")
	maps.Copy(merged, own)
	return merged
}
