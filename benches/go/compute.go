package main

import (
	"slices"
	"time"
)

const (
	short = 100 * time.Microsecond
	long  = 30 * time.Millisecond
)

// compute takes the same steps as the Rust workloads do.
//
//go:noinline
func compute(d time.Duration) uint64 {
	x := uint64(1)
	for range uint64(*spinRate * d.Seconds() * 1e6) {
		x ^= x << 13
		x ^= x >> 7
		x ^= x << 17
	}
	return x
}

func shortTasks() sample {
	expected := compute(short)
	task := func(int) int {
		expect(compute(short), expected)
		return 1
	}
	return timeRounds(*size, func() { expect(spawnAndSum(*size, task), *size) })
}

func longTasks() sample {
	expected := compute(long)
	start := time.Now()
	counts := spawnAll(*size, func(int) int {
		expect(compute(long), expected)
		return threads()
	})
	return sample{"ms": millis(time.Since(start)), "threads": float64(slices.Max(counts))}
}
