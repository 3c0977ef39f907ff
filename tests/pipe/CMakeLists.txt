coild_tests(pipe
    SOURCES
        audit_test.cpp
        context_test.cpp
        device_test.cpp
        engine_test.cpp
        memory_test.cpp
        pipeline_test.cpp
        rig.cpp
        same_bits_test.cpp
        saboteur.cpp
        update_test.cpp
    LIBRARIES coild_pipe test_fixtures ${CMAKE_DL_LIBS})

# These need no device.
coild_tests(scheduler
    SOURCES
        kv_blocks_test.cpp
        scheduler_property_test.cpp
        scheduler_test.cpp
        simulated_device.cpp
        simulation.cpp
    LIBRARIES coild_pipe)
