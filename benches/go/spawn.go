package main

import (
	"sync"
	"time"
)

func spawnAndJoin() sample {
	n := *size
	return timeRounds(n, func() {
		expect(spawnAndSum(n, func(i int) int { return i }), sumBelow(n))
	})
}

func detached() sample {
	var latch sync.WaitGroup
	// One closure for all, so that a spawn allocates nothing.
	countDown := func() { latch.Done() }
	return timeRounds(*size, func() {
		latch.Add(*size)
		for range *size {
			go countDown()
		}
		latch.Wait()
	})
}

func chain() sample {
	n := *size
	done := make(chan int, 1)
	return timeRounds(n, func() {
		go link(n-1, 0, done)
		expect(<-done, sumBelow(n))
	})
}

func link(left, sum int, done chan<- int) {
	if left == 0 {
		done <- sum
		return
	}
	go link(left-1, sum+left, done)
}

func skynet() sample {
	leaves := *size
	result := make(chan int, 1)
	go tree(0, (leaves+99)/100, result)
	<-result

	start := time.Now()
	go tree(0, leaves, result)
	expect(<-result, sumBelow(leaves))
	elapsed := time.Since(start)
	return sample{"ns": nanosEach(elapsed, tasksInTree(leaves))}
}

func tree(first, leaves int, parent chan<- int) {
	if leaves == 1 {
		parent <- first
		return
	}
	results := make(chan int, 10)
	children, sum := 0, 0
	for offset, step := 0, (leaves+9)/10; offset < leaves; offset += step {
		go tree(first+offset, min(step, leaves-offset), results)
		children++
	}
	for range children {
		sum += <-results
	}
	parent <- sum
}

func tasksInTree(leaves int) int {
	tasks := 1
	for offset, step := 0, (leaves+9)/10; leaves > 1 && offset < leaves; offset += step {
		tasks += tasksInTree(min(step, leaves-offset))
	}
	return tasks
}
