package launch

import (
	"fmt"
	"math/rand/v2"
	"net"
	"strconv"
)

// Ports, and the cluster bus ports above them, lie below every system's default
// ephemeral range, so no client takes the port of a master that is down.
const (
	firstPort        = 10000
	portCount        = 10000
	clusterBusOffset = 10000
	portAttempts     = 200
)

// Port is a TCP port on 127.0.0.1 that no other master will be given.
//
// The reservation is the UDP socket of the same number: all processes see it,
// it is not in the server's way, and the kernel frees it after a crash.
type Port struct {
	Number      int
	reservation net.PacketConn
}

// ReservePort picks a free port and holds it until Release.
func ReservePort() (*Port, error) {
	var err error
	for range portAttempts {
		p := &Port{Number: firstPort + rand.IntN(portCount)}
		if p.reservation, err = net.ListenPacket("udp4", p.Addr()); err != nil {
			continue
		}
		if err = checkFree(p.Number, p.Number+clusterBusOffset); err == nil {
			return p, nil
		}
		p.Release()
	}
	return nil, fmt.Errorf("testbed: no free port: %w", err)
}

// Addr is 127.0.0.1:port.
func (p *Port) Addr() string { return loopback(p.Number) }

// Release gives the port up.
func (p *Port) Release() { p.reservation.Close() }

func loopback(port int) string { return "127.0.0.1:" + strconv.Itoa(port) }

func checkFree(ports ...int) error {
	for _, port := range ports {
		listener, err := net.Listen("tcp4", loopback(port))
		if err != nil {
			return err
		}
		listener.Close()
	}
	return nil
}
