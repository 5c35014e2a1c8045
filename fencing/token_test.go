package fencing_test

import (
	"encoding/json"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/redfence/redfence/fencing"
	"github.com/redfence/redfence/internal/testbed/guardtest"
)

func TestParseTokenIgnoresSurroundingSpace(t *testing.T) {
	for _, text := range []string{"1800000000000001", " 1800000000000001\r\n", "\t01800000000000001\u00a0"} {
		token, err := fencing.ParseToken(text)
		require.NoError(t, err)
		require.Equal(t, guardtest.Base, token)
	}
}

func TestParseTokenRefusesAllButPositiveIntegersInRange(t *testing.T) {
	for _, text := range []string{"", " ", "0", "-1", "+1", "1.0", "1.8e+15", "0x10", "1_000", "1 2", "9007199254740992", strings.Repeat("9", 1<<20)} {
		_, err := fencing.ParseToken(text)
		require.ErrorIs(t, err, fencing.ErrInvalidToken)
		require.Less(t, len(err.Error()), 200)
	}
}

func FuzzParseToken(f *testing.F) {
	for _, seed := range []string{"1", " 42\n", "007", "0", "-1", "1e3", "9007199254740991", "9007199254740992"} {
		f.Add(seed)
	}
	number := regexp.MustCompile(`^0*([1-9][0-9]{0,15})$`)
	f.Fuzz(func(t *testing.T, text string) {
		token, err := fencing.ParseToken(text)
		digits := number.FindStringSubmatch(strings.TrimSpace(text))
		if digits == nil || (len(digits[1]) == 16 && digits[1] > "9007199254740991") {
			require.ErrorIs(t, err, fencing.ErrInvalidToken)
			return
		}
		require.NoError(t, err)
		require.Equal(t, digits[1], token.String())
	})
}

func TestTokenSurvivesJSONAndText(t *testing.T) {
	for token, want := range map[fencing.Token]string{
		0:                  `{"":null}`,
		1:                  `{"1":1}`,
		guardtest.Base:     `{"1800000000000001":1800000000000001}`,
		guardtest.MaxToken: `{"9007199254740991":9007199254740991}`,
	} {
		data, err := json.Marshal(map[fencing.Token]fencing.Token{token: token})
		require.NoError(t, err)
		require.Equal(t, want, string(data))
		var fromJSON map[string]fencing.Token
		require.NoError(t, json.Unmarshal(data, &fromJSON))
		require.Len(t, fromJSON, 1)
		for text, value := range fromJSON {
			fromText := fencing.Token(7)
			require.NoError(t, fromText.UnmarshalText([]byte(text)))
			require.Equal(t, token, fromText)
			require.Equal(t, token, value)
		}
	}
}

func TestTokenReadsAQuotedJSONNumber(t *testing.T) {
	var token fencing.Token
	require.NoError(t, json.Unmarshal([]byte(`"1800000000000001"`), &token))
	require.Equal(t, guardtest.Base, token)
}

func TestInvalidTokensAreNeitherEncodedNorDecoded(t *testing.T) {
	for _, token := range []fencing.Token{-1, guardtest.MaxToken + 1} {
		_, err := json.Marshal(token)
		require.ErrorIs(t, err, fencing.ErrInvalidToken)
		_, err = token.Value()
		require.ErrorIs(t, err, fencing.ErrInvalidToken)
	}
	token := guardtest.Base
	for _, data := range []string{`0`, `-1`, `1.5`, `1.8e15`, `9007199254740992`, `"x"`, `""`, `true`, `[1]`} {
		require.ErrorIs(t, json.Unmarshal([]byte(data), &token), fencing.ErrInvalidToken, data)
	}
	for _, src := range []any{int64(0), int64(-1), int64(guardtest.MaxToken + 1), 1.8e15, "x", true, struct{}{}} {
		require.ErrorIs(t, token.Scan(src), fencing.ErrInvalidToken, src)
	}
	require.Equal(t, guardtest.Base, token)
}
