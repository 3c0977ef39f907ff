target_sources(coild_pipe PRIVATE
    atomic_file.cpp container.cpp driver_folder.cpp inspect.cpp kernel_cache.cpp layouts.cpp
    leftovers.cpp load.cpp manifest.cpp mapping.cpp open.cpp pack.cpp packed_plan.cpp target.cpp
    updated.cpp write.cpp)
