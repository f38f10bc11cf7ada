package main

import (
	"sync"
	"time"
)

// waitingTasks starts a fifth as many as the Rust runtimes: a million goroutines take gigabytes.
func waitingTasks() sample {
	n := max(*size/5, 1)
	var started sync.WaitGroup
	started.Add(n)
	before := residentBytes()
	for range n {
		go func() {
			started.Done()
			select {}
		}()
	}
	started.Wait()
	return sample{"bytes": (residentBytes() - before) / float64(n)}
}

// heapLeftOver also starts a fifth as many, so Go's figure understates a million's.
func heapLeftOver() sample {
	n := max(*size/5, 1)
	before := liveHeapBytes()
	var started, ended sync.WaitGroup
	started.Add(n)
	ended.Add(n)
	release := make(chan struct{})
	for range n {
		go func() {
			started.Done()
			<-release
			ended.Done()
		}()
	}
	started.Wait()
	close(release)
	ended.Wait()
	time.Sleep(settle)
	return sample{"MB": (liveHeapBytes() - before) / 1e6}
}
