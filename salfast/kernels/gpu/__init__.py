"""The kernels on a GPU. CuPy owns the memory and the streams, and `salfast._cuda` launches.

Import this only once `device.choose_gpu` has given a GPU. Arguments are checked by the CPU's code,
so that both refuse the same things in the same words.
"""
