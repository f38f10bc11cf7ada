package main

import (
	"os"
	"runtime"
	"strconv"
	"strings"
	"syscall"
	"time"
)

// cpuMeter measures the CPU time of all threads.
type cpuMeter struct {
	wall time.Time
	cpu  time.Duration
}

func startMeter() cpuMeter             { return cpuMeter{time.Now(), cpuTime()} }
func (m cpuMeter) used() time.Duration { return cpuTime() - m.cpu }

func (m cpuMeter) percentOfACore() float64 {
	return 100 * float64(m.used()) / float64(time.Since(m.wall))
}

func cpuTime() time.Duration {
	usage := rusage()
	return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
}

func rusage() (usage syscall.Rusage) {
	check(syscall.Getrusage(syscall.RUSAGE_SELF, &usage))
	return usage
}

func residentBytes() float64 { return float64(status("VmRSS:")) * 1024 }
func threads() int           { return status("Threads:") }

func status(field string) int {
	_, rest, _ := strings.Cut(string(must(os.ReadFile("/proc/self/status"))), field)
	return must(strconv.Atoi(strings.Fields(rest)[0]))
}

// liveHeapBytes includes stacks, which hold what a Rust task keeps on the heap.
func liveHeapBytes() float64 {
	runtime.GC()
	var stats runtime.MemStats
	runtime.ReadMemStats(&stats)
	return float64(stats.HeapAlloc + stats.StackInuse)
}

func descriptorLimit() int {
	var limit syscall.Rlimit
	check(syscall.Getrlimit(syscall.RLIMIT_NOFILE, &limit))
	return int(limit.Cur)
}
