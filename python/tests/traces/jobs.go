// Failing Go jobs, run by record.py.
package main

import (
	"fmt"
	"io"
	"net/http"
	"os"
	"time"
)

var id = os.Getenv("ID")

func get(server string) error {
	client := http.Client{Timeout: time.Second}
	response, err := client.Get(os.Getenv("URL_"+server) + "/orders/" + id)
	if err != nil {
		return fmt.Errorf("fetch order: %w", err)
	}
	defer response.Body.Close()
	body, _ := io.ReadAll(response.Body)
	return fmt.Errorf("fetch order: unexpected status %s: %s", response.Status, body)
}

func record(header, server string) {
	fmt.Printf("@@ %s -\n%v\n", header, fmt.Errorf("sync job %s: %w", id, get(server)))
}

type RateLimiter struct{ quota map[string]int }

func (limiter *RateLimiter) WaitTimeout() { limiter.quota[id]++ }

func main() {
	record("refused transient", "CLOSED")
	record("deadline timeout", "HANG")
	record("unauthorized auth", "EXPIRED")
	record("invalid permanent", "INVALID")
	fmt.Println("@@ nil_map_panic unknown -")
	new(RateLimiter).WaitTimeout()
}
