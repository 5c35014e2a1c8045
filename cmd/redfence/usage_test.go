package main

import (
	"os/exec"
	"regexp"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/redfence/redfence/internal/testbed/bedtest"
)

func TestDemoTellsItsStory(t *testing.T) {
	bedtest.Slow(t)
	t.Parallel()
	withoutRedis := on(t).with("PATH=" + t.TempDir()).ok("demo")
	assert.Contains(t, withoutRedis, "embedded")
	for _, story := range []string{withoutRedis, on(t).ok("demo")} {
		assert.Contains(t, story, "Bob is refused")
		assert.Contains(t, story, "stale token")
		assert.Contains(t, story, "The stock is 75.")
		assert.Len(t, regexp.MustCompile(`failing`).FindAllString(story, -1), 2)
		tokens := regexp.MustCompile(`: token \d+`).FindAllString(story, -1)
		assert.Len(t, tokens, 3)
		assert.IsIncreasing(t, tokens)
	}
}

func TestCommandDoesNotCompileTestcontainers(t *testing.T) {
	t.Parallel()
	packages, err := exec.Command("go", "list", "-deps", ".").Output()
	require.NoError(t, err)
	assert.Contains(t, string(packages), "internal/testbed")
	assert.NotContains(t, string(packages), "testcontainers")
}

func TestHelpVersionAndCompletionNeedNoMasters(t *testing.T) {
	t.Parallel()
	assert.Contains(t, on(t).ok("run", "--help"), "Examples:")
	assert.Contains(t, on(t).ok("--version"), "redfence version")
	assert.Contains(t, on(t).ok("completion", "bash"), "__start_redfence")
}

func TestMistakesAreNamedAndShowNoPassword(t *testing.T) {
	t.Parallel()
	addr := bedtest.Any(t, 1).Addrs()[0]
	url := "redis://user:hunter2@" + addr
	for message, args := range map[string][]string{
		"REDFENCE_MASTERS=":                    {"status", "--masters", ""},
		"command after --":                     {"run", "name", binary},
		"name before --":                       {"run", "--", binary},
		"with its unit":                        {"run", "--ttl", "30", "name", "--", binary},
		"a length of time":                     {"run", "--wait", "-1s", "name", "--", binary},
		"too short":                            {"run", "--ttl", "1ms", "name", "--", binary},
		"more than 0":                          {"run", "--once-per", "0", "name", "--", binary},
		"name is empty":                        {"run", "", "--", binary},
		"reserved":                             {"run", "a__redfence__", "--", binary},
		"listed twice":                         {"list", "--masters", addr, "--masters", url},
		addr + " is listed twice":              {"config", "--masters", url + "/1,valkey://" + addr},
		"list in quotes":                       {"run", "--masters", addr + ",", url, "name", "--", binary},
		"unknown command":                      {"status", url},
		"check the port":                       {"list", "--masters", url + "x"},
		"open hash tag":                        {"list", "--masters", "redis+cluster://" + addr, "--prefix", "{lock:"},
		"add --force to take":                  {"release", "name"},
		"a second holder":                      {"recover"},
		"unit for months":                      {"run", "--once-per", "1M", "name", "--", binary},
		"typographic dash":                     {"run", "—wait", "0", "name", "--", binary},
		"quotation mark":                       {"list", "--prefix", "“lock:”"},
		"name of one lock":                     {"release", "--force"},
		"with --timeout":                       {"status", "--wait", "5s"},
		"this?\n  status":                      {"stauts"},
		"line 1: tls: must be":                 {"list", "--config", writeFile(t, "tls:\n")},
		"--limit must be from 1":               {"run", "--limit", "0", "name", "--", binary},
		"goes with --once-per":                 {"run", "--until-done", "name", "--", binary},
		"goes with --reset":                    {"slots", "--from", "all"},
		"name of one job":                      {"slots", "--reset"},
		"with its zone":                        {"slots", "--reset", "job", "--from", "01/02/2026"},
		"not both":                             {"run", "--limit", "2", "--shared", "name", "--", binary},
		"job on one host":                      {"run", "--once-per", "1h", "--shared", "name", "--", binary},
		"that is to vote":                      {"resize"},
		"not in the list":                      {"resize", addr, "redis://:hunter2@127.0.0.1:1"},
		"resize: " + addr + " is listed twice": {"resize", addr, url},
		"address is empty":                     {"status", "--ready", ""},
		"goes with --wait":                     {"status", "--timeout", "1s"},
	} {
		stderr := on(t, addr).fails(exitUsage, args...)
		assert.Contains(t, stderr, message)
		assert.NotContains(t, stderr, "hunter2")
	}
}

func TestSlots(t *testing.T) {
	at := func(text string) time.Time {
		moment, err := time.Parse(time.RFC3339, text)
		require.NoError(t, err)
		return moment
	}
	t.Run("starts around any whole minute agree", func(t *testing.T) {
		for _, period := range []time.Duration{time.Minute, 7 * time.Minute, time.Hour, 24 * time.Hour} {
			for minute := range 24 * 60 {
				due := at("2026-03-01T00:00:00Z").Add(time.Duration(minute) * time.Minute)
				slot := slotOf(due, period)
				require.Equal(t, slot, slotOf(due.Add(-15*time.Second), period))
				require.Equal(t, slot, slotOf(due.Add(45*time.Second-1), period))
				require.Equal(t, slot.Add(period), slotOf(due.Add(period), period))
			}
		}
	})
	t.Run("the hour that repeats runs a daily job once and an hourly job twice", func(t *testing.T) {
		summer, winter := at("2026-11-01T01:30:00-04:00"), at("2026-11-01T01:30:00-05:00")
		assert.Equal(t, at("2026-11-01T00:00:00Z"), slotOf(summer, 24*time.Hour))
		assert.Equal(t, at("2026-11-01T00:00:00Z"), slotOf(winter, 24*time.Hour))
		assert.Equal(t, time.Hour, slotOf(winter, time.Hour).Sub(slotOf(summer, time.Hour)))
	})
	t.Run("a short period has a short lead", func(t *testing.T) {
		assert.Equal(t, at("2026-03-01T00:00:00Z"), slotOf(at("2026-03-01T00:00:07Z"), 10*time.Second))
		assert.Equal(t, at("2026-03-01T00:00:10Z"), slotOf(at("2026-03-01T00:00:08Z"), 10*time.Second))
	})
	t.Run("a week starts on Thursday", func(t *testing.T) {
		var week duration
		require.NoError(t, week.Set("7d"))
		assert.Equal(t, time.Thursday, slotOf(at("2026-03-01T00:00:00Z"), time.Duration(week)).Weekday())
	})
}
