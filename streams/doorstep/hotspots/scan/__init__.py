"""The space-time scan: where and since when there have been more claims than expected."""
