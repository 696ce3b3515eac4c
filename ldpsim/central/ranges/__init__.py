"""Range sums: mechanisms that release a histogram, from which any range follows."""
