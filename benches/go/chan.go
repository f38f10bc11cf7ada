package main

const (
	messages      = 10_000
	fanInCapacity = 128
)

func chanPingPong() sample {
	return timeRounds(*size*messages, func() { rallies(*size, messages) })
}

func fanIn() sample {
	return timeRounds(*size*messages, func() {
		values := make(chan int, fanInCapacity)
		for range *size {
			go func() {
				for value := range messages {
					values <- value
				}
			}()
		}
		sum := 0
		for range *size * messages {
			sum += <-values
		}
		expect(sum, *size*sumBelow(messages))
	})
}
