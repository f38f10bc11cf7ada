package main

import (
	"io"
	"math"
	"net"
	"os"
	"os/exec"
	"strconv"
	"time"
)

const (
	message          = 64
	requestPeriod    = time.Millisecond
	spareDescriptors = 128
)

func listen() net.Listener { return must(net.Listen("tcp", "127.0.0.1:0")) }

func echo() sample {
	listener := listen()
	clients := make([]net.Conn, min(*size, (descriptorLimit()-spareDescriptors)/2))
	for i := range clients {
		clients[i] = must(net.Dial("tcp", listener.Addr().String()))
		go serve(must(listener.Accept()), math.MaxInt)
	}
	drive(clients, warmUp())
	start := time.Now()
	trips := drive(clients, *measured)
	return sample{"ns": nanosEach(time.Since(start), trips)}
}

// drive keeps every client busy for d, and gives the number of round trips.
func drive(clients []net.Conn, d time.Duration) int {
	end := time.Now().Add(d)
	return spawnAndSum(len(clients), func(i int) (trips int) {
		var request, reply [message]byte
		for ; trips == 0 || time.Until(end) > 0; trips++ {
			for j := range request {
				request[j] = byte(trips)
			}
			must(clients[i].Write(request[:]))
			must(io.ReadFull(clients[i], reply[:]))
			expect(reply, request)
		}
		return trips
	})
}

// serve echoes up to the given number of messages, or until the peer closes.
func serve(conn net.Conn, messages int) {
	buf := make([]byte, 1024)
	for echoed := 0; echoed/message < messages; {
		n, err := conn.Read(buf)
		if err == io.EOF {
			return
		}
		check(err)
		echoed += must(conn.Write(buf[:n]))
	}
}

func pacedRequests() sample {
	warm, requests := periodsIn(warmUp(), requestPeriod), periodsIn(quietTime(), requestPeriod)
	listener := listen()
	port := listener.Addr().(*net.TCPAddr).Port
	command := exec.Command(*client, "client", strconv.Itoa(port), strconv.Itoa(warm+requests))
	command.Stderr = os.Stderr
	check(command.Start())

	conn := must(listener.Accept())
	defer conn.Close()
	serve(conn, warm)
	meter := startMeter()
	serve(conn, requests)
	cpu := meter.percentOfACore()
	check(command.Wait())
	return sample{"cpu": cpu}
}
