library_sources += files(
  'aws_settings.c',
  'connection.c',
  'download.c',
  'http.c',
  'hub.c',
  'request.c',
  's3.c',
  's3_request.c',
)
