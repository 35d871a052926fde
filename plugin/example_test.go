package plugin_test

import (
	"fmt"
	"log"

	"github.com/plugship/plugship/plugin"
)

func ExampleLoad() {
	p, err := plugin.Load("../docs/examples/reviewer", plugin.LoadOptions{})
	if err != nil {
		log.Fatal(err)
	}
	skill, err := p.Skill("triage")
	if err != nil {
		log.Fatal(err)
	}
	files, _ := skill.Files()
	fmt.Println(skill.Name, files)
	// Output: triage [SKILL.md]
}

func ExampleManager() {
	found, err := plugin.Discover("../docs/examples")
	if err != nil {
		log.Fatal(err)
	}
	var manager plugin.Manager
	manager.Load(found.Roots...)
	for _, asset := range manager.Status().Assets {
		fmt.Println(asset.Kind, asset.Name, "from", asset.Plugin)
	}
	// Output: skill triage from reviewer
}
