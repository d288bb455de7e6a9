"""Read frame files and live streams as strides of strain blocks and labelled gaps."""
