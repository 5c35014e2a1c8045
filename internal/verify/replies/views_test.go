package replies

// viewID names a view. A view has slices, so a state holds its number instead.
type viewID uint32

// views numbers the views of one search, and works out each observation once.
type views struct {
	all      []view
	ids      map[string]viewID
	observed map[observation]viewID
}

// observation is a view taking in what one master showed at one stage of a change.
type observation struct {
	by            viewID
	master        uint8 // the server's index in the client's list
	server, stage uint8
}

func newViews() *views {
	return &views{ids: map[string]viewID{}, observed: map[observation]viewID{}}
}

func (vs *views) number(v view) viewID {
	fingerprint := v.fingerprint()
	id, known := vs.ids[fingerprint]
	if !known {
		id = viewID(len(vs.all))
		vs.all, vs.ids[fingerprint] = append(vs.all, v), id
	}
	return id
}

// after returns the view that o leads to.
func (vs *views) after(o observation, c *change) viewID {
	id, known := vs.observed[o]
	if !known {
		id = vs.number(vs.all[o.by].observe(int(o.master), c.stages[o.stage].shown[o.server]))
		vs.observed[o] = id
	}
	return id
}
