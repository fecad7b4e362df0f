package bridge

import (
	"slices"
	"strconv"
	"strings"
	"unicode"

	"github.com/browserpool/browserpool/internal/mask"
)

// A server refuses a session with more labels than this, or with a longer one.
const maxLabels, maxLabelBytes = 20, 256

// A ciService names the variables of one CI service. It is known by the first.
type ciService struct {
	marker, build, job string
	machine, machines  string // which of a parallel job's machines this is, and of how many
}

var ciServices = []ciService{
	{"GITHUB_ACTIONS", "GITHUB_RUN_ID", "GITHUB_JOB", "", ""},
	{"GITLAB_CI", "CI_PIPELINE_ID", "CI_JOB_NAME", "CI_NODE_INDEX", "CI_NODE_TOTAL"},
	{"CIRCLECI", "CIRCLE_WORKFLOW_ID", "CIRCLE_JOB", "CIRCLE_NODE_INDEX", "CIRCLE_NODE_TOTAL"},
	{"BUILDKITE", "BUILDKITE_BUILD_NUMBER", "BUILDKITE_LABEL", "BUILDKITE_PARALLEL_JOB", "BUILDKITE_PARALLEL_JOB_COUNT"},
	{"TF_BUILD", "BUILD_BUILDID", "SYSTEM_JOBDISPLAYNAME", "SYSTEM_JOBPOSITIONINPHASE", "SYSTEM_TOTALJOBSINPHASE"},
	{"BITBUCKET_BUILD_NUMBER", "BITBUCKET_BUILD_NUMBER", "BITBUCKET_STEP_UUID", "BITBUCKET_PARALLEL_STEP", "BITBUCKET_PARALLEL_STEP_COUNT"},
	{"TRAVIS", "TRAVIS_BUILD_NUMBER", "TRAVIS_JOB_NUMBER", "", ""},
	{"SEMAPHORE", "SEMAPHORE_WORKFLOW_ID", "SEMAPHORE_JOB_NAME", "SEMAPHORE_JOB_INDEX", "SEMAPHORE_JOB_COUNT"},
	{"DRONE", "DRONE_BUILD_NUMBER", "DRONE_STEP_NAME", "", ""},
	{"CODEBUILD_BUILD_ID", "CODEBUILD_BUILD_ID", "", "", ""},
	{"TEAMCITY_VERSION", "BUILD_NUMBER", "TEAMCITY_BUILDCONF_NAME", "", ""},
	{"JENKINS_URL", "BUILD_NUMBER", "JOB_NAME", "", ""},
}

// workerVariables are those of Playwright Test, Vitest, Jest, Mocha and pytest-xdist.
var workerVariables = []string{"TEST_WORKER_INDEX", "VITEST_POOL_ID", "JEST_WORKER_ID", "MOCHA_WORKER_ID", "PYTEST_XDIST_WORKER"}

// ciLabels returns the labels of the build, job and worker that the environment names. A server takes each of them.
func ciLabels(getenv func(string) string) (labels []string) {
	read := func(name string) string { return oneLine(getenv(name)) }
	var service ciService
	if i := slices.IndexFunc(ciServices, func(s ciService) bool { return read(s.marker) != "" }); i >= 0 {
		service = ciServices[i]
	}
	var worker []string
	if machines, _ := strconv.Atoi(read(service.machines)); machines > 1 && read(service.machine) != "" {
		worker = append(worker, read(service.machine))
	}
	if i := slices.IndexFunc(workerVariables, func(name string) bool { return read(name) != "" }); i >= 0 {
		worker = append(worker, read(workerVariables[i]))
	}
	add := func(key, value string) {
		if value != "" {
			labels = append(labels, mask.Cut(key+":"+value, maxLabelBytes-len("…")))
		}
	}
	add("build", read(service.build))
	add("job", read(service.job))
	add("worker", strings.Join(worker, "."))
	return labels
}

func oneLine(value string) string {
	words := strings.FieldsFunc(strings.ToValidUTF8(value, "?"), func(r rune) bool { return unicode.IsSpace(r) || unicode.IsControl(r) })
	return strings.Join(words, " ")
}

// labelsBeside returns those of ours that the user's own leave a key and room for.
func labelsBeside(own, ours []string) (added []string) {
	for _, label := range ours {
		key, _, _ := strings.Cut(label, ":")
		taken := slices.ContainsFunc(own, func(other string) bool { return strings.HasPrefix(other, key+":") })
		if !taken && len(own)+len(added) < maxLabels {
			added = append(added, label)
		}
	}
	return added
}
