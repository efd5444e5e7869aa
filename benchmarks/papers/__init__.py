"""The experiments of Tsai et al. (2009) and the fast filter of Lin et al. (2011), on pictures at hand."""
