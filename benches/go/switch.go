package main

import "runtime"

const steps = 500

func yields() sample {
	ops := *size * steps
	task := func(int) (yields int) {
		for ; yields < steps; yields++ {
			runtime.Gosched()
		}
		return yields
	}
	return timeRounds(ops, func() { expect(spawnAndSum(*size, task), ops) })
}

func pingPong() sample {
	return timeRounds(*size*steps, func() { rallies(*size, steps) })
}

func pingPongCPU() sample {
	const trips = 100 * steps
	round := func() { rallies(*size, trips) }
	repeat(warmUp(), round)
	meter := startMeter()
	total := repeat(*measured, round) * *size * trips
	return sample{"cpu": meter.percentOfACore(), "cpu-ns": nanosEach(meter.used(), total)}
}

func rallies(pairs, trips int) {
	expect(spawnAndSum(pairs, func(int) int { return rally(trips) }), pairs*trips)
}

// rally uses Go's own channels where the Rust runtimes use Tokio's.
func rally(trips int) (ball int) {
	ping, pong := make(chan int, 1), make(chan int, 1)
	go func() {
		for ball := range ping {
			pong <- ball + 1
		}
		close(pong)
	}()
	for range trips {
		ping <- ball
		ball = <-pong
	}
	close(ping)
	<-pong
	return ball
}
