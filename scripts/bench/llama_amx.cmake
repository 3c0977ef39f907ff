# setup.py adds this to llama.cpp's build. It puts llama_amx.h before the one file that needs it.
set(amx_header "${CMAKE_CURRENT_LIST_DIR}/llama_amx.h")
cmake_language(DEFER CALL set_source_files_properties
    "${CMAKE_SOURCE_DIR}/ggml/src/ggml-cpu/amx/mmq.cpp" TARGET_DIRECTORY ggml-cpu
    PROPERTIES COMPILE_OPTIONS "-include;${amx_header}")
