package round

import "github.com/redfence/redfence/internal/engine/script"

// ErrGone is the loss of a lock that the masters no longer show. Every Gone matches it.
var ErrGone error = Gone(script.Unexplained)

// Gone is the loss of a lock, with what the masters showed of the cause.
type Gone script.Absence

func (g Gone) Error() string {
	causes := map[script.Absence]string{
		script.Unexplained: "it has ended, or another has it by now",
		script.Vanished:    "its key is gone from the server, which has been flushed or restarted, or has let it expire",
		script.Taken:       "its key was gone from the server, and another holder has the name now",
		script.Forced:      "it was released by force",
	}
	return ErrLost.Error() + ": " + causes[script.Absence(g)]
}

// Is makes it match ErrLost and ErrGone.
func (Gone) Is(target error) bool { return target == ErrLost || target == ErrGone }
