find_package(OpenSSL REQUIRED)

coild_find_sources(sources *.cpp)
coild_tests(model
    SOURCES ${sources}
    LIBRARIES test_fixtures test_oracle OpenSSL::Crypto Threads::Threads)
set_target_properties(model_tests PROPERTIES UNITY_BUILD_MODE ${COILD_UNITY_MODE})
