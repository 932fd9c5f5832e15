package cli

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/cli-runtime/pkg/genericiooptions"
	"sigs.k8s.io/yaml"
)

// run names a kubeconfig that does not exist, so that no test here reaches a cluster.
func run(t *testing.T, line string) (code int, stdout, stderr string) {
	t.Helper()
	streams, _, out, errOut := genericiooptions.NewTestIOStreams()
	code = Run(t.Context(), append(strings.Fields(line), "--kubeconfig="+filepath.Join(t.TempDir(), "absent")), streams)
	return code, out.String(), errOut.String()
}

func TestMistakesAreExplained(t *testing.T) {
	cases := map[string]struct {
		code    int
		mention string
	}{
		"pasue a":                {ExitUsage, `unknown command "pasue"; did you mean pause?`},
		"pause":                  {ExitUsage, "name at least one rollout\nSee 'kubectl fleetwright pause --help'."},
		"resume --local":         {ExitUsage, "name at least one rollout"},
		"pause --all a":          {ExitUsage, "either --all or"},
		"abort a --revision 0":   {ExitUsage, "1 or more"},
		"pause --local --all a":  {ExitUsage, "either --all or"},
		"enable --all a":         {ExitUsage, "either --all or"},
		"disable --local a":      {ExitUsage, "unknown flag: --local"},
		"enable --dry-run=yes a": {ExitUsage, "use none, client or server"},
		"pause a":                {ExitFailed, "reading the kubeconfig"},

		"join":                              {ExitUsage, "name one spoke"},
		"join gke_acme_eu":                  {ExitUsage, "give the context with --spoke-context"},
		"join a --label env=a/b":            {ExitUsage, "--label: Invalid value"},
		"join a --max-nodes=-1":             {ExitUsage, "cannot be negative"},
		"join a --local --spoke-context b":  {ExitUsage, "takes no --spoke-context"},
		"join a --spoke-server example.com": {ExitUsage, "must be a URL such as"},
		"leave a --timeout 0":               {ExitUsage, "--timeout must be above 0"},
		"quota fleet":                       {ExitUsage, "use quota set"},
		"quota set spoke 3":                 {ExitUsage, "give fleet NODES, region NAME NODES or"},
		"quota set fleet 10%":               {ExitUsage, `"10%" is no count of nodes`},
		"quota set region fleetwright 1":    {ExitUsage, "use quota set fleet"},

		"plan a.yaml":              {ExitUsage, "name each file with -f"},
		"status --watch":           {ExitUsage, "need the name of a rollout"},
		"status a --timeout 1m":    {ExitUsage, "needs --watch"},
		"nodes --status fine":      {ExitUsage, "use Updated, Pending"},
		"nodes -l a=(":             {ExitUsage, "--selector"},
		"logs a node":              {ExitUsage, "any node with --node"},
		"logs a --stage install":   {ExitUsage, "use pull, preflight, uninstall"},
		"logs a -f -o json":        {ExitUsage, "leave out -o"},
		"verify":                   {ExitUsage, "name one rollout"},
		"verify a --spoke=":        {ExitUsage, "--spoke is empty"},
		"verify a --timeout 0":     {ExitUsage, "--timeout must be above 0"},
		"retry a":                  {ExitUsage, "either nodes or --failed"},
		"skip a n --failed":        {ExitUsage, "either nodes, --failed"},
		"unskip a --whole-spoke":   {ExitUsage, "needs --spoke"},
		"reset a --spoke=":         {ExitUsage, "--spoke is empty"},
		"reset a --only nodes":     {ExitUsage, "packages or batches"},
		"reset a n --only batches": {ExitUsage, "takes no nodes"},
	}
	for line, want := range cases {
		if code, stdout, stderr := run(t, line); code != want.code || stdout != "" || !strings.HasPrefix(stderr, "error: ") || !strings.Contains(stderr, want.mention) {
			t.Errorf("%s: exits %d with %q and %q, want %d and %q", line, code, stdout, stderr, want.code, want.mention)
		}
	}
}

func TestEachCommandHasExamplesThatParse(t *testing.T) {
	for commands := NewRoot().Commands(); len(commands) > 0; commands = commands[1:] {
		command := commands[0]
		commands = append(commands, command.Commands()...)
		var examples int
		for line := range strings.Lines(command.Example) {
			arguments, found := strings.CutPrefix(strings.TrimSpace(line), "kubectl fleetwright ")
			if !found {
				continue
			}
			examples++
			if err := parse(arguments, command.CommandPath()); err != nil {
				t.Errorf("%s: the example %q: %v", command.Name(), arguments, err)
			}
			// The examples of package would write files, and push an image. The others stop at the kubeconfig.
			if strings.HasPrefix(arguments, "package ") {
				continue
			}
			if code, _, stderr := run(t, arguments); code != ExitOK && !strings.Contains(stderr, "reading the kubeconfig") && !strings.Contains(stderr, "no such file") {
				t.Errorf("%s: the example %q gives %q", command.Name(), arguments, stderr)
			}
		}
		if examples == 0 {
			t.Errorf("%s has no example", command.Name())
		}
	}
}

// parse checks a command line up to any pipe or redirection. Its command must be the one at path, or one below it.
func parse(line, path string) error {
	if end := strings.IndexAny(line, "|>"); end >= 0 {
		line = line[:end]
	}
	command, arguments, err := NewRoot().Find(strings.Fields(line))
	if err != nil {
		return err
	}
	if !strings.HasPrefix(command.CommandPath()+" ", path+" ") {
		return errors.New("it is for " + command.CommandPath())
	}
	if err := command.ParseFlags(arguments); err != nil {
		return err
	}
	return errors.Join(command.ValidateArgs(command.Flags().Args()), command.ValidateRequiredFlags(), command.ValidateFlagGroups())
}

func read(t *testing.T, path string) []byte {
	t.Helper()
	content, err := os.ReadFile(filepath.Join("..", path))
	if err != nil {
		t.Fatal(err)
	}
	return content
}

func TestHelpCRDsAndDocsSayTheSameOfPausing(t *testing.T) {
	const resuming = "Stages resume once paused and disabled are both clear."
	switches := map[string]struct {
		sentence string
		commands []string
	}{
		"paused":   {"paused stops each running stage after its step, at no cost in attempts, and starts no others.", []string{"pause", "resume"}},
		"disabled": {"disabled starts no new stage, and lets a running one finish.", []string{"disable", "enable"}},
	}
	_, section, _ := strings.Cut(string(read(t, "docs/reference/rollouts.md")), "\n## Pausing\n")
	section, _, _ = strings.Cut(section, "\n## ")

	for field, s := range switches {
		texts := map[string]string{"the section Pausing of docs/reference/rollouts.md": section}
		for _, command := range s.commands {
			_, texts["the help of "+command], _ = run(t, command+" --help")
		}
		for _, resource := range []string{"packagerollouts", "spokerollouts"} {
			var crd apiextensionsv1.CustomResourceDefinition
			if err := yaml.Unmarshal(read(t, "config/crd/fleetwright.dev_"+resource+".yaml"), &crd); err != nil {
				t.Fatal(err)
			}
			texts[resource+".spec."+field] = crd.Spec.Versions[0].Schema.OpenAPIV3Schema.Properties["spec"].Properties[field].Description
		}
		for where, text := range texts {
			plain := strings.Join(strings.Fields(strings.ReplaceAll(text, "`", "")), " ")
			for _, sentence := range []string{s.sentence, resuming} {
				if !strings.Contains(plain, sentence) {
					t.Errorf("%s lacks %q", where, sentence)
				}
			}
		}
	}
}
