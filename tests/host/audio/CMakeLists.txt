wavefeed_add_host_test(audio_test
  audio_file_test.cc flac_encoder.cc flac_test.cc odd_streams_test.cc stream_map_test.cc)
target_link_libraries(audio_test PRIVATE PkgConfig::FLAC)
