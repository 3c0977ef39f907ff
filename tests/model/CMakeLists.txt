find_package(OpenSSL REQUIRED)

coild_tests(model
    SOURCES
        call_test.cpp
        chat_test.cpp
        checkpoint_test.cpp
        gguf_test.cpp
        hub_settings_test.cpp
        hub_test.cpp
        json_file_test.cpp
        mock_hub.cpp
        model_test.cpp
        regex_test.cpp
        revision_test.cpp
        schema_test.cpp
        tokenizer_reference_test.cpp
        tokenizer_test.cpp
        utf8_test.cpp
        weights_test.cpp
    LIBRARIES test_fixtures test_oracle OpenSSL::Crypto Threads::Threads)
