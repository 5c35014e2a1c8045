package script

import "strconv"

// Question is any operation of operations.lua to which a master says yes or no. Acquires,
// extensions and releases have types of their own, since a lane treats each in its own way.
type Question struct {
	Request
	Name string
	Args []string
	// Sequel says that it finishes work that has begun, so that it goes before new acquires.
	Sequel bool
	// ReplyBytes is about the size of a reply, if that is more than a few words.
	ReplyBytes int
	OnReply    func(master int, answer Answer, err error) // may be nil
}

// Answer is what one master says to a Question.
type Answer struct {
	Yes bool
	// Fields has what else the operation returns.
	Fields []string
}

// Number is one of the Fields, or 0 if there is no such number.
func (a Answer) Number(i int) (number int64) {
	if i < len(a.Fields) {
		number, _ = strconv.ParseInt(a.Fields[i], 10, 64)
	}
	return number
}

func (q *Question) encode(b *Batch) {
	b.words = append(b.words, q.Name, len(q.Args))
	for i := range q.Args {
		b.words = append(b.words, &q.Args[i])
	}
}

// Deliver takes a list for a code with fields after it.
func (q *Question) Deliver(master int, r Result) {
	if q.OnReply == nil {
		return
	}
	var answer Answer
	if list, _ := r.Value.([]any); len(list) > 0 {
		for i := 1; i < len(list); i++ {
			answer.Fields = append(answer.Fields, field[string](r.Value, i))
		}
		r.Value = list[0]
	}
	var err error
	answer.Yes, err = r.yes()
	q.OnReply(master, answer, err)
}

// RaiseTokens puts a master's floor at or above a token. key is any in the group's hash slot.
func RaiseTokens(key string, above int64) Question {
	return Question{Request: Request{Claim: ExistingClaim(key, "")}, Name: "raise_tokens", Args: []string{strconv.FormatInt(above, 10)}, Sequel: true}
}
