package main

import (
	"log"
	"sync"
	"time"
)

func warmUp() time.Duration    { return *measured / 5 }
func quietTime() time.Duration { return *measured * 2 }

// timeRounds warms up, then repeats a round of ops operations and gives the time for each.
func timeRounds(ops int, round func()) sample {
	repeat(warmUp(), round)
	start := time.Now()
	rounds := repeat(*measured, round)
	return sample{"ns": nanosEach(time.Since(start), rounds*ops)}
}

// repeat runs whole rounds, at least one, until d is up, and gives their number.
func repeat(d time.Duration, round func()) (rounds int) {
	for start := time.Now(); rounds == 0 || time.Since(start) < d; rounds++ {
		round()
	}
	return rounds
}

func nanosEach(d time.Duration, ops int) float64 { return float64(d) / float64(ops) }
func millis(d time.Duration) float64             { return d.Seconds() * 1e3 }
func sumBelow(n int) int                         { return n * (n - 1) / 2 }

// periodsIn rounds up.
func periodsIn(d, period time.Duration) int { return int((d + period - 1) / period) }

// spawnAll runs task(i) in a goroutine for each i below count. Goroutines have no join handles; a
// WaitGroup and a slice of results is the cheapest idiom.
func spawnAll(count int, task func(int) int) []int {
	results := make([]int, count)
	var wg sync.WaitGroup
	wg.Add(count)
	for i := range count {
		go func() {
			results[i] = task(i)
			wg.Done()
		}()
	}
	wg.Wait()
	return results
}

func spawnAndSum(count int, task func(int) int) (sum int) {
	for _, result := range spawnAll(count, task) {
		sum += result
	}
	return sum
}

func expect[T comparable](got, want T) {
	if got != want {
		log.Panicf("got %v, want %v", got, want)
	}
}

func check(err error) {
	if err != nil {
		log.Panic(err)
	}
}

func must[T any](value T, err error) T {
	check(err)
	return value
}
