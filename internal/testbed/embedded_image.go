package testbed

import "maps"

// Image is a running server at one moment: its keys, and who it says that it is.
type Image struct {
	Keys        Snapshot
	runID       string
	denied      string
	replication replication
	memory      memory
}

// Boot is the image of a server that has just started with the keys of disk.
func Boot(disk Snapshot) Image {
	return Image{Keys: disk, runID: randomID(), replication: replication{replID: randomID(), formerReplID: noReplicationID}}
}

// RunID is the run_id that the server shows.
func (i Image) RunID() string { return i.runID }

// Promoted is the image of a replica of this server that had keys, and has just been promoted.
func (i Image) Promoted(keys Snapshot) Image {
	promoted := Boot(keys)
	promoted.replication.formerReplID = i.replication.replID
	return promoted
}

// Image returns the server as it is now.
func (s *Server) Image() (Image, error) {
	s.turn.Lock()
	defer s.turn.Unlock()
	keys, err := s.snapshot()
	return Image{Keys: keys, runID: s.runID, denied: s.denied, replication: s.replication, memory: s.memory}, err
}

// Become makes the server the one in image. It keeps the scripts that it has loaded.
func (s *Server) Become(image Image) error {
	s.turn.Lock()
	s.runID, s.denied, s.replication, s.memory = image.runID, image.denied, image.replication, image.memory
	s.turn.Unlock()
	return s.Load(image.Keys)
}

// Clone returns a server that no command can tell from s, to try a command on.
func (s *Server) Clone() (*Server, error) {
	image, err := s.Image()
	if err != nil {
		return nil, err
	}
	clone, err := NewServer(nil, s.now)
	if err != nil {
		return nil, err
	}
	s.turn.Lock()
	clone.scripts = maps.Clone(s.scripts)
	s.turn.Unlock()
	return clone, clone.Become(image)
}
