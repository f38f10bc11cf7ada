package main

import (
	"runtime"
	"slices"
	"time"
)

const (
	timeoutsEach = 200
	limit        = 5 * time.Second
	nap          = 200 * time.Microsecond
	period       = 10 * time.Millisecond
	settle       = 100 * time.Millisecond
)

// timeouts uses Go's cheapest idiom. Unlike the Rust runtimes' timers, this one enters no heap
// unless a goroutine blocks on its channel; context.WithTimeout costs far more.
func timeouts() sample {
	ops := *size * timeoutsEach
	task := func(int) (inTime int) {
		for range timeoutsEach {
			timer := time.NewTimer(limit)
			runtime.Gosched()
			if timer.Stop() {
				inTime++
			}
		}
		return inTime
	}
	return timeRounds(ops, func() { expect(spawnAndSum(*size, task), ops) })
}

func lateness() sample {
	naps(warmUp())
	overruns := naps(*measured)
	slices.Sort(overruns)
	return sample{"us": overruns[len(overruns)/2].Seconds() * 1e6}
}

func naps(d time.Duration) (overruns []time.Duration) {
	repeat(d, func() {
		asleep := time.Now()
		time.Sleep(nap)
		late := time.Since(asleep) - nap
		expect(late >= 0, true)
		overruns = append(overruns, late)
	})
	return overruns
}

func interval() sample {
	warm, ticks := periodsIn(warmUp(), period), periodsIn(quietTime(), period)
	start := time.Now()
	ticker := time.NewTicker(period)
	defer ticker.Stop()
	for range warm {
		<-ticker.C
	}
	meter := startMeter()
	for range ticks {
		<-ticker.C
	}
	cpu := meter.percentOfACore()
	expect(time.Since(start) >= period*time.Duration(warm+ticks), true)
	return sample{"cpu": cpu}
}

// idle cannot watch from outside the runtime, so it counts the few wake-ups of its own sleep too.
func idle() sample {
	sum := spawnAndSum(*size, func(i int) int {
		time.Sleep(nap)
		return i
	})
	expect(sum, sumBelow(*size))
	time.Sleep(settle)

	before := rusage().Nvcsw
	time.Sleep(quietTime())
	return sample{"wake-ups": float64(rusage().Nvcsw-before) / quietTime().Seconds()}
}
