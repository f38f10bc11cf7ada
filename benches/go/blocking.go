package main

import (
	"sync/atomic"
	"syscall"
	"time"
)

const (
	stallTime   = 200 * time.Millisecond
	probePeriod = time.Millisecond
)

// stallAsleep makes the system call itself, since time.Sleep would not block the thread.
func stallAsleep() sample {
	return worstWait(func() {
		left := syscall.NsecToTimespec(int64(stallTime))
		for syscall.Nanosleep(&left, &left) == syscall.EINTR {
		}
	})
}

func stallComputing() sample {
	return worstWait(func() { expect(compute(stallTime) != 0, true) })
}

// worstWait has no outside thread to spawn from, so its probe is the lateness of a short sleep.
func worstWait(stall func()) sample {
	repeat(warmUp(), func() { time.Sleep(probePeriod) })

	var stalled atomic.Int64
	stalled.Store(int64(*size))
	go func() {
		for range *size {
			go func() {
				stall()
				stalled.Add(-1)
			}()
		}
	}()
	var worst time.Duration
	for stalled.Load() > 0 {
		asleep := time.Now()
		time.Sleep(probePeriod)
		worst = max(worst, time.Since(asleep)-probePeriod)
	}
	return sample{"ms": millis(worst)}
}
