package bridge

import (
	"slices"
	"strings"
	"testing"
)

func TestLabelsComeFromTheCIServiceAndTheTestRunner(t *testing.T) {
	for variables, want := range map[string]string{
		"":                              "",
		"BUILD_NUMBER=7,JOB_NAME=stray": "",
		"PYTEST_XDIST_WORKER=gw3":       "worker:gw3",
		"GITHUB_ACTIONS=true,GITHUB_RUN_ID=812,GITHUB_JOB=e2e,TEST_WORKER_INDEX=0":           "build:812,job:e2e,worker:0",
		"GITLAB_CI=true,CI_PIPELINE_ID=5,CI_NODE_INDEX=2,CI_NODE_TOTAL=3,JEST_WORKER_ID=4":   "build:5,worker:2.4",
		"CIRCLECI=true,CIRCLE_JOB=test,CIRCLE_NODE_INDEX=0,CIRCLE_NODE_TOTAL=1":              "job:test",
		"TF_BUILD=True,SYSTEM_JOBPOSITIONINPHASE=2,SYSTEM_TOTALJOBSINPHASE=2":                "worker:2",
		"JENKINS_URL=http://ci,BUILD_NUMBER= \t,JOB_NAME=a\r\n\x1b\xffb,VITEST_POOL_ID=\x7f": "job:a ?b",
	} {
		environment := map[string]string{}
		for pair := range strings.SplitSeq(variables, ",") {
			name, value, _ := strings.Cut(pair, "=")
			environment[name] = value
		}
		if got := strings.Join(ciLabels(func(name string) string { return environment[name] }), ","); got != want {
			t.Errorf("%q gives %q, want %q", variables, got, want)
		}
	}
}

func TestAUsersOwnLabelsComeFirst(t *testing.T) {
	ours := []string{"build:1", "job:a", "worker:2"}
	for _, test := range []struct{ own, want []string }{
		{[]string{"build:mine", "jobs:other", "worker"}, ours[1:]},
		{slices.Repeat([]string{"x"}, maxLabels-1), ours[:1]},
		{slices.Repeat([]string{"x"}, maxLabels), nil},
	} {
		if got := labelsBeside(test.own, ours); !slices.Equal(got, test.want) {
			t.Errorf("beside %q it adds %q, want %q", test.own, got, test.want)
		}
	}
}
