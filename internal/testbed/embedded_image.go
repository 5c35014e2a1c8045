package testbed

import "maps"

// Image is a running server at one moment: its keys, and who it says that it is.
type Image struct {
	Keys        Snapshot
	runID       string
	denied      string
	replication replication
}

// Boot is the image of a server that has just started with the keys of disk.
func Boot(disk Snapshot) Image {
	return Image{Keys: disk, runID: randomID(), replication: replication{replID: randomID(), formerReplID: noReplicationID}}
}

// Image returns the server as it is now.
func (s *Server) Image() (Image, error) {
	s.turn.Lock()
	defer s.turn.Unlock()
	keys, err := s.snapshot()
	return Image{Keys: keys, runID: s.runID, denied: s.denied, replication: s.replication}, err
}

// Become makes the server the one in image. It keeps the scripts that it has loaded.
func (s *Server) Become(image Image) error {
	s.turn.Lock()
	s.runID, s.denied, s.replication = image.runID, image.denied, image.replication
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
