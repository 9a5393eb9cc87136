# The benchmarks run the chart with its defaults. hack/up.sh adds the images' tags.
image:
  repository: localhost/kubefirm
