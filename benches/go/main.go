// Command gpm-bench-go runs one sample of one workload and prints a "name value" line for each
// measurement. The files, names and constants here mirror those in ../src/workloads.
package main

import (
	"flag"
	"fmt"
	"log"
	"time"
)

var (
	size     = flag.Int("size", 1, "how many goroutines, pairs or connections")
	measured = flag.Duration("time", 200*time.Millisecond, "how long a workload that repeats is measured")
	spinRate = flag.Float64("spin-rate", 0, "steps of computation a microsecond")
	client   = flag.String("client", "", "path of gpm-bench, which sends the paced requests")
	list     = flag.Bool("list", false, "list the workloads")
)

type sample map[string]float64

// The main goroutine stands in for the block_on future. Go has no outside threads and no pool for
// blocking calls, so those workloads are missing.
var workloads = map[string]func() sample{
	"spawn":         spawned(spawnAndJoin),
	"spawn-main":    spawnAndJoin,
	"latch":         spawned(detached),
	"chain":         spawned(chain),
	"skynet":        spawned(skynet),
	"yield":         spawned(yields),
	"ping-pong":     spawned(pingPong),
	"chan-pair":     spawned(chanPingPong),
	"chan-fan-in":   spawned(fanIn),
	"memory":        spawned(waitingTasks),
	"stall-sleep":   spawned(stallAsleep),
	"stall-compute": spawned(stallComputing),
	"timeout":       spawned(timeouts),
	"sleep":         spawned(lateness),
	"sleep-main":    lateness,
	"echo":          spawned(echo),
	"echo-one":      spawned(echo),
	"parallel":      spawned(shortTasks),
	"overload":      spawned(longTasks),
	"cpu-pair":      spawned(pingPongCPU),
	"cpu-requests":  spawned(pacedRequests),
	"cpu-interval":  spawned(interval),
	"idle":          idle,
	"heap":          heapLeftOver,
}

func spawned(root func() sample) func() sample {
	return func() sample {
		result := make(chan sample)
		go func() { result <- root() }()
		return <-result
	}
}

func main() {
	flag.Parse()
	if *list {
		for name := range workloads {
			fmt.Println(name)
		}
		return
	}
	workload, found := workloads[flag.Arg(0)]
	if !found {
		log.Fatalf("no workload %q", flag.Arg(0))
	}
	for metric, value := range workload() {
		fmt.Printf("%s %.4f\n", metric, value)
	}
}
