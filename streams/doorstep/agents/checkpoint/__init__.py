"""State that outlasts a process: its folder, its snapshots on Kafka, and recovery from them."""
